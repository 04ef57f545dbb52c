/// How much a call may send, and how much a model is sent back.
///
/// ```
/// let limits = tooldef::Limits::default().with_argument_bytes(64 << 10).with_depth(16);
/// ```
///
/// # Fixed limits
///
/// Patterns are matched in linear time, but for look-around and back-references. Those take a
/// string of 16 KiB, 20,000 steps back for a match and a second for a call, and cannot stand in
/// `patternProperties`. A pattern in JavaScript's older syntax is read as JavaScript reads it.
///
/// A few references can make a schema take exponential time or overflow the stack. Within these
/// limits, building and dispatching fit a stack of 2 MiB.
///
/// | Limit | Past it |
/// |---|---|
/// | A schema's own JSON nests at most 160 levels | `build()` fails |
/// | At most 64 subschemas in a row apply to one value, through `$ref`, `allOf`, `anyOf` and the like | `build()` fails |
/// | `allOf` and `$ref` join at most 1,024 subschemas | `build()` fails |
/// | One value costs at most 1,024 visits, beyond two for each subschema that is written out | `build()` fails |
/// | The arguments' depth, times the schema's longest row, is at most 512. A row of 16 leaves 32 levels | `invalid_arguments` |
/// | Validating visits at most 1,048,576 values, beyond 8 for each pair of a value and a subschema | `invalid_arguments` |
/// | For a recursive untagged enum, serde decodes at most 262,144 values, beyond 16 for each that was sent | `invalid_arguments` |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Limits {
    pub(crate) argument_bytes: usize,
    pub(crate) depth: usize,
    pub(crate) result_bytes: usize,
    pub(crate) media_bytes: usize,
    pub(crate) error_bytes: usize,
    pub(crate) violations: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            argument_bytes: 4 << 20,
            depth: 64,
            result_bytes: 64 << 10,
            media_bytes: 5_000_000,
            error_bytes: 4 << 10,
            violations: 20,
        }
    }
}

impl Limits {
    /// The size of a call's arguments as JSON text: 4 MiB by default, 1 GiB at most.
    pub fn with_argument_bytes(mut self, bytes: usize) -> Self {
        self.argument_bytes = bytes;
        self
    }

    /// How deeply arguments may nest: 64 levels by default, 120 at most.
    pub fn with_depth(mut self, levels: usize) -> Self {
        self.depth = levels;
        self
    }

    /// How much of a result's text the model is sent: 64 KiB by default.
    pub fn with_result_bytes(mut self, bytes: usize) -> Self {
        self.result_bytes = bytes;
        self
    }

    /// How much of a call's media, in total, the model is sent: 5 MB by default.
    pub fn with_media_bytes(mut self, bytes: usize) -> Self {
        self.media_bytes = bytes;
        self
    }

    /// The length of an envelope's `error`: 4 KiB by default, 128 bytes at least.
    pub fn with_error_bytes(mut self, bytes: usize) -> Self {
        self.error_bytes = bytes;
        self
    }

    /// How many violations one envelope lists: 20 by default, one at least.
    pub fn with_violations(mut self, count: usize) -> Self {
        self.violations = count;
        self
    }

    /// The limit on the size of arguments, for a transport to apply before it buffers them.
    #[inline]
    pub fn argument_bytes(&self) -> usize {
        self.argument_bytes
    }

    /// The limit on the depth of arguments.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The most of a result that a model is shown, in bytes of JSON.
    #[inline]
    pub fn result_bytes(&self) -> usize {
        self.result_bytes
    }

    #[doc(hidden)]
    #[inline]
    pub fn media_bytes(&self) -> usize {
        self.media_bytes
    }

    #[doc(hidden)]
    pub fn error_bytes(&self) -> usize {
        self.error_bytes
    }

    #[doc(hidden)]
    pub fn out_of_range(&self) -> Option<&'static str> {
        if self.argument_bytes > 1 << 30 {
            // Parsed arguments are indexed by `u32`.
            Some("`Limits::with_argument_bytes` must be 1 GiB at most")
        } else if !(1..=120).contains(&self.depth) {
            // serde_json stops at 128 levels, and stored records wrap the arguments in a few.
            Some("`Limits::with_depth` must be from 1 to 120")
        } else if self.error_bytes < 128 {
            // The warning about a possible effect must always fit.
            Some("`Limits::with_error_bytes` must be 128 at least")
        } else if self.violations == 0 {
            Some("`Limits::with_violations` must be 1 at least")
        } else {
            None
        }
    }
}
