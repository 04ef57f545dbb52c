use tooldef::{tool, tools};

use crate::Host;

macro_rules! description {
    ($(#[$attribute:meta])*) => {{
        $(#[$attribute])*
        #[tool]
        fn described() {}

        Host::new(tools![described]).definition("described").description().to_owned()
    }};
}

#[test]
fn a_doc_comment_keeps_its_lines_and_loses_its_margin() {
    let lines = description! {
        ///
        /// Search.
        ///
        /// - by name,
        ///   or by `id`
        #[doc(alias = "find")]
    };
    assert_eq!(lines, "Search.\n\n- by name,\n  or by `id`");

    let starred = description! {
        /**
         * Search.
         *
         * * by name
         */
    };
    assert_eq!(starred, "Search.\n\n* by name");

    let plain = description! {
        /** Search
            * by name
            * by id

            Be brief. */
    };
    assert_eq!(plain, "Search\n* by name\n* by id\n\nBe brief.");
}

#[test]
fn a_doc_comment_may_come_from_macros() {
    let mixed = description! {
        /// Search.
        #[doc = include_str!("included.txt")]
        #[doc = concat!("At most ", 20, ".")]
    };
    assert_eq!(mixed, "Search.\nFrom a file.\n  Indented.\n\nAt most 20.");
}

#[test]
fn options_take_the_place_of_doc_comments() {
    const HELP: &str = "For the model.\r\nOn two lines.\r\n";

    /// For Rust readers.
    #[tool(name = "find-it", title = concat!("Find", " it"), description = HELP)]
    fn find(
        /// For both.
        _a: u8,
        /// For Rust readers.
        #[arg(description = "For the model.")]
        _b: u8,
        #[doc = concat!("Joi", "ned.")] _c: u8,
        _d: u8,
    ) {
    }

    let host = Host::new(tools![find]);
    let definition = host.definition("find-it");
    assert_eq!(definition.title(), Some("Find it"));
    assert_eq!(definition.description(), "For the model.\nOn two lines.");
    let properties = host.properties("find-it");
    let described = ["_a", "_b", "_c", "_d"].map(|name| properties[name]["description"].as_str());
    assert_eq!(
        described,
        [
            Some("For both."),
            Some("For the model."),
            Some("Joined."),
            None
        ]
    );
}
