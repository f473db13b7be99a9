//! Loads the OTF2 library, and declares the functions of its version 3 that are used.
#![allow(unsafe_code, non_snake_case)]

use std::cell::Cell;
use std::ffi::{CStr, OsString, c_char, c_int, c_void};
use std::path::Path;
use std::sync::LazyLock;

use crate::FormatError;

const VARIABLE: &str = "RANKSCOPE_OTF2_LIBRARY";
const NAMES: [&str; 2] = ["libotf2.so", "libopen-trace-format2.so"];
const VERSIONS: [&str; 5] = [".13", ".12", ".11", ".10", ""];

/// Any of the library's opaque objects.
pub type Handle = *mut c_void;
/// A function whose signature the receiver knows.
pub type Callback = *const ();
type Text = *const c_char;

pub enum Failure {
    NoLibrary(String),
    /// The library's words.
    Refused(String),
}

impl Failure {
    /// `doing` is such as `read its definitions`.
    pub fn explain(self, path: &Path, doing: &str, fix: &str) -> FormatError {
        match self {
            Self::NoLibrary(cause) => {
                let fix = format!(
                    "install libopen-trace-format2-10 (Debian, Ubuntu) or otf2 (Fedora, Spack, conda-forge), load your site's OTF2 or Score-P module, or set {VARIABLE} to the path of libotf2.so"
                );
                let cause = format!("OTF2 needs the OTF2 library, version 3: {cause}");
                FormatError::file(path, cause, &fix)
            }
            Self::Refused(cause) => {
                FormatError::file(path, format!("the OTF2 library cannot {doing}: {cause}"), fix)
            }
        }
    }
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Library {
            loaded: libloading::Library,
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Library {
            fn load(name: OsString) -> Result<Self, libloading::Error> {
                // SAFETY: a library with all of these symbols is OTF2 3, whose headers give these
                // signatures. The pointers live no longer than the library beside them.
                unsafe {
                    let loaded = libloading::Library::new(name)?;
                    Ok(Self { $($name: *loaded.get(concat!("OTF2_", stringify!($name)).as_bytes())?,)* loaded })
                }
            }
        }
    };
}

functions! {
    Error_RegisterCallback(Callback, Handle) -> Callback;
    Error_GetDescription(c_int) -> Text;

    AttributeList_New() -> Handle;
    AttributeList_Delete(Handle) -> c_int;
    AttributeList_AddAttribute(Handle, u32, u8, u64) -> c_int;
    AttributeList_GetNumberOfElements(Handle) -> u32;
    AttributeList_GetAttributeByIndex(Handle, u32, &mut u32, &mut u8, &mut u64) -> c_int;

    Reader_Open(Text) -> Handle;
    Reader_Close(Handle) -> c_int;
    Reader_SetSerialCollectiveCallbacks(Handle) -> c_int;
    Reader_GetCreator(Handle, &mut *mut c_char) -> c_int;
    Reader_SelectLocation(Handle, u64) -> c_int;
    Reader_OpenDefFiles(Handle) -> c_int;
    Reader_OpenEvtFiles(Handle) -> c_int;
    Reader_GetGlobalDefReader(Handle) -> Handle;
    Reader_GetDefReader(Handle, u64) -> Handle;
    Reader_GetEvtReader(Handle, u64) -> Handle;
    Reader_CloseDefReader(Handle, Handle) -> c_int;
    Reader_CloseEvtReader(Handle, Handle) -> c_int;
    Reader_RegisterGlobalDefCallbacks(Handle, Handle, Handle, Handle) -> c_int;
    Reader_RegisterEvtCallbacks(Handle, Handle, Handle, Handle) -> c_int;
    Reader_ReadAllGlobalDefinitions(Handle, Handle, &mut u64) -> c_int;
    Reader_ReadAllLocalDefinitions(Handle, Handle, &mut u64) -> c_int;
    Reader_ReadLocalEvents(Handle, Handle, u64, &mut u64) -> c_int;

    GlobalDefReaderCallbacks_New() -> Handle;
    GlobalDefReaderCallbacks_Delete(Handle);

    EvtReaderCallbacks_New() -> Handle;
    EvtReaderCallbacks_Delete(Handle);

    Archive_Open(Text, Text, u8, u64, u64, u8, u8) -> Handle;
    Archive_Close(Handle) -> c_int;
    Archive_SetCreator(Handle, Text) -> c_int;
    Archive_SetFlushCallbacks(Handle, *const c_void, Handle) -> c_int;
    Archive_SetSerialCollectiveCallbacks(Handle) -> c_int;
    Archive_OpenEvtFiles(Handle) -> c_int;
    Archive_CloseEvtFiles(Handle) -> c_int;
    Archive_OpenDefFiles(Handle) -> c_int;
    Archive_CloseDefFiles(Handle) -> c_int;
    Archive_GetEvtWriter(Handle, u64) -> Handle;
    Archive_GetDefWriter(Handle, u64) -> Handle;
    Archive_GetGlobalDefWriter(Handle) -> Handle;
    Archive_CloseEvtWriter(Handle, Handle) -> c_int;
    Archive_CloseDefWriter(Handle, Handle) -> c_int;

    EvtWriter_GetNumberOfEvents(Handle, &mut u64) -> c_int;
    EvtWriter_Enter(Handle, Handle, u64, u32) -> c_int;
    EvtWriter_Leave(Handle, Handle, u64, u32) -> c_int;
    EvtWriter_CallingContextEnter(Handle, Handle, u64, u32, u32) -> c_int;
    EvtWriter_CallingContextLeave(Handle, Handle, u64, u32) -> c_int;
    EvtWriter_CallingContextSample(Handle, Handle, u64, u32, u32, u32) -> c_int;
    EvtWriter_MpiSend(Handle, Handle, u64, u32, u32, u32, u64) -> c_int;
    EvtWriter_MpiIsend(Handle, Handle, u64, u32, u32, u32, u64, u64) -> c_int;
    EvtWriter_MpiIsendComplete(Handle, Handle, u64, u64) -> c_int;
    EvtWriter_MpiIrecvRequest(Handle, Handle, u64, u64) -> c_int;
    EvtWriter_MpiRecv(Handle, Handle, u64, u32, u32, u32, u64) -> c_int;
    EvtWriter_MpiIrecv(Handle, Handle, u64, u32, u32, u32, u64, u64) -> c_int;
    EvtWriter_MpiCollectiveBegin(Handle, Handle, u64) -> c_int;
    EvtWriter_MpiCollectiveEnd(Handle, Handle, u64, u8, u32, u32, u64, u64) -> c_int;
    EvtWriter_NonBlockingCollectiveRequest(Handle, Handle, u64, u64) -> c_int;
    EvtWriter_NonBlockingCollectiveComplete(Handle, Handle, u64, u8, u32, u32, u64, u64, u64) -> c_int;
    EvtWriter_Metric(Handle, Handle, u64, u32, u8, &u8, &i64) -> c_int;
    EvtWriter_ProgramBegin(Handle, Handle, u64, u32, u32, *const u32) -> c_int;
    EvtWriter_ProgramEnd(Handle, Handle, u64, i64) -> c_int;

    GlobalDefWriter_WriteClockProperties(Handle, u64, u64, u64, u64) -> c_int;
    GlobalDefWriter_WriteString(Handle, u32, Text) -> c_int;
    GlobalDefWriter_WriteAttribute(Handle, u32, u32, u32, u8) -> c_int;
    GlobalDefWriter_WriteSystemTreeNode(Handle, u32, u32, u32, u32) -> c_int;
    GlobalDefWriter_WriteLocationGroup(Handle, u32, u32, u8, u32, u32) -> c_int;
    GlobalDefWriter_WriteLocation(Handle, u64, u32, u8, u64, u32) -> c_int;
    GlobalDefWriter_WriteRegion(Handle, u32, u32, u32, u32, u8, u8, u32, u32, u32, u32) -> c_int;
    GlobalDefWriter_WriteGroup(Handle, u32, u32, u8, u8, u32, u32, *const u64) -> c_int;
    GlobalDefWriter_WriteComm(Handle, u32, u32, u32, u32, u32) -> c_int;
    GlobalDefWriter_WriteInterComm(Handle, u32, u32, u32, u32, u32, u32) -> c_int;
    GlobalDefWriter_WriteMetricMember(Handle, u32, u32, u32, u8, u8, u8, u8, i64, u32) -> c_int;
    GlobalDefWriter_WriteMetricClass(Handle, u32, u8, &u32, u8, u8) -> c_int;
    GlobalDefWriter_WriteCallingContext(Handle, u32, u32, u32, u32) -> c_int;
    GlobalDefWriter_WriteCallingContextProperty(Handle, u32, u32, u8, u64) -> c_int;
    GlobalDefWriter_WriteInterruptGenerator(Handle, u32, u32, u8, u8, i64, u64) -> c_int;
    GlobalDefWriter_WriteSourceCodeLocation(Handle, u32, u32, u32) -> c_int;
}

/// Calls a function of the library, and turns its code into a `Result`.
macro_rules! checked {
    ($library:ident.$function:ident $arguments:tt) => {
        $library.check(($library.$function) $arguments)
    };
}
pub(super) use checked;

thread_local! {
    /// The innermost cause of the failure that is on its way out.
    static FIRST_ERROR: Cell<c_int> = const { Cell::new(0) };
}

/// In place of the library's own printing. The arguments after `code` are not needed.
extern "C" fn note_error(
    _data: Handle,
    _file: Text,
    _line: u64,
    _function: Text,
    code: c_int,
) -> c_int {
    FIRST_ERROR.set(if FIRST_ERROR.get() > 0 { FIRST_ERROR.get() } else { code });
    code
}

static LIBRARY: LazyLock<Result<Library, String>> = LazyLock::new(|| {
    let mut usual =
        NAMES.iter().flat_map(|name| VERSIONS.map(|version| format!("{name}{version}")));
    let library = match std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
        Some(path) => Library::load(path).map_err(|cause| cause.to_string())?,
        None => usual.find_map(|name| Library::load(name.into()).ok()).ok_or("it was not found")?,
    };
    // SAFETY: the callback reads only its first arguments, which come in registers.
    unsafe { (library.Error_RegisterCallback)(note_error as Callback, std::ptr::null_mut()) };
    Ok(library)
});

impl Library {
    pub fn get() -> Result<&'static Self, Failure> {
        LIBRARY.as_ref().map_err(|cause| Failure::NoLibrary(cause.clone()))
    }

    #[inline]
    pub fn check(&self, code: c_int) -> Result<(), Failure> {
        if code == 0 { Ok(()) } else { Err(self.failure(code)) }
    }

    /// # Safety
    /// `setter` names a function that puts a callback of this signature into a table of this kind.
    pub unsafe fn set_callback(
        &self,
        setter: &str,
        table: Handle,
        callback: Callback,
    ) -> Result<(), Failure> {
        type Setter = unsafe extern "C" fn(Handle, Callback) -> c_int;
        // SAFETY: the caller's promise.
        unsafe {
            let set = self.loaded.get::<Setter>(setter.as_bytes());
            self.check(set.map_err(|cause| Failure::NoLibrary(cause.to_string()))?(table, callback))
        }
    }

    pub fn made(&self, handle: Handle) -> Result<Handle, Failure> {
        if handle.is_null() { Err(self.failure(0)) } else { Ok(handle) }
    }

    #[cold]
    fn failure(&self, code: c_int) -> Failure {
        let code = Some(FIRST_ERROR.take()).filter(|&first| first > 0).unwrap_or(code);
        // SAFETY: it returns a static string for every code.
        let words = unsafe { CStr::from_ptr((self.Error_GetDescription)(code)) };
        let words = words.to_string_lossy().to_lowercase();
        Failure::Refused(if code == 0 { "it gives no cause".to_owned() } else { words })
    }
}
