/// How far a tool has come: `Progress::new(3.0).with_total(8.0)`.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Progress {
    done: f64,
    total: Option<f64>,
    message: Option<String>,
}

impl Progress {
    /// `done` units of work are finished. The number should rise with each report.
    pub fn new(done: f64) -> Self {
        Self {
            done,
            total: None,
            message: None,
        }
    }

    /// Says how many units there are in all.
    pub fn with_total(mut self, total: f64) -> Self {
        self.total = Some(total);
        self
    }

    /// Adds a line for a person to read.
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into());
        self
    }

    /// The units that are finished.
    pub fn done(&self) -> f64 {
        self.done
    }

    /// The units in all.
    pub fn total(&self) -> Option<f64> {
        self.total
    }

    /// The line for a person.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }
}
