//! The communicators, windows and files that calls make.

use crate::coded_enum;

coded_enum! {
    /// How a communicator came about, which says how to recognise it on other processes.
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    Origin {
        World,
        Alone,
        /// Has its parent's members.
        Copy,
        /// Made by all members of its parent.
        Split,
        /// Made by its own members only, with a parent.
        Subgroup,
        /// Made from groups, with no parent in common.
        Assembled,
        /// Met in a call without its creation having been seen.
        Found,
        Spawn,
        /// The other end of a `Spawn`.
        Parent,
        Accept,
        Connect,
        Join,
    }
}

impl Origin {
    /// Its remote group may lie in another world.
    pub fn is_bridge(self) -> bool {
        matches!(self, Self::Spawn | Self::Parent | Self::Accept | Self::Connect | Self::Join)
    }
}

coded_enum! {
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    ObjectKind {
        Window,
        File,
    }
}
