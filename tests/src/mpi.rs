use std::env;
use std::path::{Path, PathBuf};

/// An installed MPI library.
#[derive(Clone, Debug, PartialEq)]
pub struct Mpi {
    pub is_open_mpi: bool,
    /// `None` for Debian's packages.
    prefix: Option<PathBuf>,
    /// C programs are built for the standard ABI of MPI 5.
    pub standard_abi: bool,
}

impl Mpi {
    pub const OPEN_MPI: Self = Self { is_open_mpi: true, prefix: None, standard_abi: false };
    pub const MPICH: Self = Self { is_open_mpi: false, prefix: None, standard_abi: false };

    pub fn at(prefix: &Path) -> Self {
        Self {
            is_open_mpi: prefix.join("bin/ompi_info").exists(),
            prefix: Some(prefix.to_owned()),
            standard_abi: false,
        }
    }

    /// Debian's two, or else those whose prefixes `RANKSCOPE_TEST_MPIS` lists.
    pub fn native() -> Vec<Self> {
        match env::var_os("RANKSCOPE_TEST_MPIS") {
            Some(list) => env::split_paths(&list).map(|prefix| Self::at(&prefix)).collect(),
            None => vec![Self::OPEN_MPI, Self::MPICH],
        }
    }

    /// Those, and again each that offers the standard ABI.
    pub fn all() -> Vec<Self> {
        let native = Self::native();
        let standard = native.iter().filter(|mpi| mpi.has("bin/mpicc_abi") || mpi.is_intel());
        standard
            .map(|mpi| Self { standard_abi: true, ..mpi.clone() })
            .chain(native.clone())
            .collect()
    }

    fn has(&self, file: &str) -> bool {
        self.prefix.as_ref().is_some_and(|prefix| prefix.join(file).exists())
    }

    pub fn is_intel(&self) -> bool {
        self.has("bin/impi_info")
    }

    pub fn is_debians(&self) -> bool {
        self.prefix.is_none()
    }

    /// Has the calls of MPI 4.0, which Debian's Open MPI 4.1 lacks.
    pub fn has_mpi_4(&self) -> bool {
        !(self.is_open_mpi && self.is_debians())
    }

    /// The command for `mpirun`, `mpicc` and the like.
    pub fn tool(&self, name: &str) -> String {
        let Some(prefix) = self.prefix.as_deref().map(Path::display) else {
            return format!("{name}.{}", if self.is_open_mpi { "openmpi" } else { "mpich" });
        };
        let suffix = if self.standard_abi { "_abi" } else { "" };
        match name {
            // Its `mpirun` is a script that needs the `PATH`.
            "mpirun" if self.is_intel() => format!("{prefix}/bin/mpiexec"),
            _ if self.is_intel() => {
                let flag = match name {
                    // PyPI's wrapper looks for gfortran's modules in the wrong folder.
                    "mpif90" => &format!("-I{prefix}/include/mpi/gfortran/12.4.0"),
                    _ if self.standard_abi => "-mpi-abi",
                    _ => "",
                };
                format!("I_MPI_ROOT={prefix} {prefix}/bin/{name} {flag}")
            }
            "mpirun" => format!("{prefix}/bin/mpirun"),
            // Its modules need the compiler that it came with.
            "mpif90" if !self.is_open_mpi => {
                format!(
                    "MPICH_FC={prefix}/bin/gfortran {prefix}/bin/mpif90 -Wl,-rpath,{prefix}/lib"
                )
            }
            // Not every wrapper tells the program where its library is.
            _ => format!("{prefix}/bin/{name}{suffix} -Wl,-rpath,{prefix}/lib"),
        }
    }

    pub fn library(&self) -> PathBuf {
        match &self.prefix {
            Some(prefix) => {
                prefix.join(if self.standard_abi { "lib/libmpi_abi.so" } else { "lib/libmpi.so" })
            }
            None => Path::new("/usr/lib/x86_64-linux-gnu").join(if self.is_open_mpi {
                "libmpi.so.40"
            } else {
                "libmpich.so.12"
            }),
        }
    }

    /// The start of a command line that runs `ranks` ranks.
    pub fn run(&self, ranks: usize) -> String {
        format!("{} -n {ranks}", self.tool("mpirun"))
    }
}
