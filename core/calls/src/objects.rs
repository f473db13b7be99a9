//! The communicators, windows, files and other objects that calls make.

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

coded_enum! {
    /// What a program gets a handle for, and should free.
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    Resource {
        Communicator,
        Datatype,
        Group,
        Operator,
        Info,
        ErrorHandler,
        Keyval,
        Window,
        File,
        Request,
    }
}

impl Resource {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Communicator => "communicator",
            Self::Datatype => "datatype",
            Self::Group => "group",
            Self::Operator => "operator",
            Self::Info => "info object",
            Self::ErrorHandler => "error handler",
            Self::Keyval => "attribute key",
            Self::Window => "window",
            Self::File => "file",
            Self::Request => "persistent request",
        }
    }
}

impl From<ObjectKind> for Resource {
    fn from(kind: ObjectKind) -> Self {
        if kind == ObjectKind::Window { Self::Window } else { Self::File }
    }
}
