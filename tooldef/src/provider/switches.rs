/// Gives a provider `new`, `text_only` and its own switches, each of which sets one field.
macro_rules! switches {
    ($provider:ident { $($(#[$doc:meta])* $method:ident => $field:ident,)* }) => {
        impl $provider {
            /// The provider with every switch off.
            pub fn new() -> Self {
                Self::default()
            }

            /// Leaves media out of results, for a model that takes only text there.
            pub fn text_only(mut self) -> Self {
                self.is_text_only = true;
                self
            }

            $($(#[$doc])*
            pub fn $method(mut self) -> Self {
                self.$field = true;
                self
            })*
        }
    };
}

/// Gives a provider the switches that set its field `strictness`.
macro_rules! strict_switches {
    ($provider:ident) => {
        impl $provider {
            /// Has the provider hold the model to each tool's schema. A tool that strict mode
            /// cannot express is a [`SchemaError`].
            ///
            /// In OpenAI's strict mode a model omits a field by sending `null`. So a tool in which
            /// `null` means "clear", such as one with an `Option<Option<T>>`, is always sent
            /// without it.
            pub fn strict(mut self) -> Self {
                self.strictness = Strictness::All;
                self
            }

            /// As [`strict`](Self::strict), for the tools that `is_strict` picks.
            pub fn strict_if(mut self, is_strict: fn(&ToolDefinition) -> bool) -> Self {
                self.strictness = Strictness::If(is_strict);
                self
            }

            /// Uses strict mode for each tool that it can express, while the provider's budgets
            /// last, and sends the others without it.
            pub fn strict_where_possible(mut self) -> Self {
                self.strictness = Strictness::WherePossible;
                self
            }
        }
    };
}

pub(super) use {strict_switches, switches};
