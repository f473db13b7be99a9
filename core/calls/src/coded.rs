//! Enums that logs hold by number.

/// Declares an enum that is stored as its variant's position. Add variants at the end only.
#[macro_export]
macro_rules! coded_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub fn from_code(code: u64) -> Option<Self> {
                [$(Self::$variant,)*].get(code as usize).copied()
            }
        }
    };
}
