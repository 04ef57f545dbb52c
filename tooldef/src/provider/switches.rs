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

pub(super) use switches;
