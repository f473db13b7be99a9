//! A function with its line and its call path, in words that its user knows.

use std::path::Path;

use rankscope_query::source;
use rankscope_text::format::caller;
use rankscope_text::paths::{base_name, is_c_library};
use rankscope_trace::rows::{Frame, FrameKind, SiteFrame};
use rankscope_trace::{Meta, Name};

/// The start of their files' names.
const SYSTEM_MODULES: [&str; 12] = [
    "libm.",
    "libm-",
    "libmvec",
    "libstdc++",
    "libc++",
    "libgcc",
    "libgfortran",
    "libpython",
    "python3",
    "ld-linux",
    "linux-vdso",
    "[",
];
/// A trace may name any file, and only a program's text may be quoted.
const SOURCE_ENDINGS: [&str; 20] = [
    "c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "cu", "f", "for", "f77", "f90", "f95",
    "f03", "f08", "py", "pyx", "rs",
];
const LONGEST_QUOTE: usize = 120;
/// Of a longer path, the middle is left out.
const SHOWN_FRAMES: usize = 8;

/// The C library, the runtimes of languages, and the kernel.
pub fn is_system(module: &str) -> bool {
    let is_listed = SYSTEM_MODULES.iter().any(|start| base_name(module).starts_with(start));
    !module.ends_with(".py") && (is_listed || is_c_library(module) || is_openmp_runtime(module))
}

pub fn is_openmp_runtime(module: &str) -> bool {
    ["libgomp", "libomp", "libiomp"].iter().any(|start| base_name(module).starts_with(start))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Called {
    pub function: Name,
    pub module: Name,
    /// With its file.
    pub line: Option<(Name, u32)>,
    pub has_lines: bool,
    pub is_inlined: bool,
}

impl From<&Frame> for Called {
    fn from(&Frame { function, module, file, line, kind, .. }: &Frame) -> Self {
        let (line, is_inlined) = (file.zip(line), kind == FrameKind::Inlined);
        Self { function, module, line, has_lines: line.is_some(), is_inlined }
    }
}

impl Called {
    pub fn of_site(&SiteFrame { function, module, file, line, .. }: &SiteFrame) -> Option<Self> {
        let (function, line) = (function?, file.zip(line));
        Some(Self { function, module, line, has_lines: line.is_some(), is_inlined: false })
    }

    pub fn has_telling_name(&self) -> bool {
        !self.function.contains("+0x") && !is_system(&self.module)
    }

    fn location(&self) -> Option<String> {
        self.line.map(|(file, line)| format!("{}:{line}", base_name(&file)))
    }

    /// Such as `solve (solve.c:88)`.
    fn describe(&self) -> String {
        let name = caller(&self.function);
        match self.location().filter(|_| !is_system(&self.module)) {
            Some(location) => format!("{name} ({location})"),
            None => name,
        }
    }

    fn quote(&self, meta: &Meta) -> Option<String> {
        let (file, line) = self.line.filter(|_| !is_system(&self.module))?;
        let ending = Path::new(file.as_str()).extension()?.to_str()?.to_ascii_lowercase();
        let is_source = SOURCE_ENDINGS.contains(&ending.as_str());
        let excerpt = is_source.then(|| source::read(&file, line, meta.start_unix_ns))?;
        let is_it = |(number, _): &&(u32, String)| *number == line && excerpt.remark.is_none();
        let text = Vec::from_iter(excerpt.lines.iter().find(is_it)?.1.split_whitespace()).join(" ");
        let rest = text.chars().nth(LONGEST_QUOTE).map(|_| '…');
        let text = String::from_iter(text.chars().take(LONGEST_QUOTE).chain(rest));
        Some(format!("{}: {text}", self.location().filter(|_| !text.is_empty())?))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub called: Called,
    /// Of a function without a symbol: its library's nearest function that has one.
    nearest: Option<Called>,
    /// A caller that says more than the function alone.
    pub under: Option<Called>,
    /// Outermost first, down to the function.
    pub path: Vec<Name>,
}

impl Place {
    /// `callers` has the innermost first. A function `is_shared` if other paths use it too.
    pub fn new(
        called: Called,
        callers: impl Iterator<Item = Called>,
        is_shared: bool,
        path: Vec<Name>,
    ) -> Self {
        let is_telling = |caller: &Called| caller.has_telling_name() && !caller.is_inlined;
        let callers = Vec::from_iter(callers.filter(is_telling));
        // Code with lines is the user's own, and the rest a library's.
        let own = callers.iter().find(|caller| caller.has_lines);
        let under = match is_shared || !is_telling(&called) {
            true => own.or(callers.first()),
            false => own.filter(|_| !called.has_lines),
        };
        let nearest = callers.first().filter(|&nearest| {
            !called.has_telling_name() && nearest.module == called.module && Some(nearest) != under
        });
        Self { called, nearest: nearest.copied(), under: under.copied(), path }
    }

    /// The innermost function of a site's path, which has the outermost first.
    pub fn of_site<'a>(frames: impl Iterator<Item = &'a SiteFrame>) -> Option<Self> {
        let mut frames = Vec::from_iter(frames.filter_map(Called::of_site));
        let path = frames.iter().map(|called| called.function).collect();
        Some(Self::new(frames.pop()?, frames.into_iter().rev(), false, path))
    }

    pub fn line(&self) -> Option<String> {
        self.called.location()
    }

    /// Such as `exp, under solve (solve.c:88)`.
    pub fn describe(&self) -> String {
        let callers = self.nearest.into_iter().chain(self.under);
        callers.fold(self.called.describe(), |text, by| format!("{text}, under {}", by.describe()))
    }

    /// Its call path, and its line of source or what hides that.
    pub fn evidence(&self, meta: &Meta) -> impl Iterator<Item = String> {
        let mut names = Vec::from_iter(self.path.iter().map(|name| caller(name)));
        if names.len() > SHOWN_FRAMES {
            names.splice(1..names.len() + 2 - SHOWN_FRAMES, ["…".to_owned()]);
        }
        let path = (names.len() > 1).then(|| format!("Call path: {}.", names.join(" > ")));
        let quote = self.called.quote(meta).or_else(|| self.under?.quote(meta));
        let module = &self.called.module;
        let lacks_name = self.called.function.contains("+0x") && !is_system(module);
        let cure = lacks_name.then(|| {
            format!(
                "{} is stripped. For names, install its debug package and run `rankscope merge --force`, or record an unstripped build.",
                base_name(module)
            )
        });
        path.into_iter().chain(quote).chain(cure)
    }
}
