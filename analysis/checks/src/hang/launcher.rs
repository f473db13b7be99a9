//! What a launcher's exit status says.

use rankscope_trace::Meta;

const CRASHES: [(u8, &str); 6] =
    [(4, "SIGILL"), (6, "SIGABRT"), (7, "SIGBUS"), (8, "SIGFPE"), (9, "SIGKILL"), (11, "SIGSEGV")];
/// What shells and `timeout` return when the job is stopped from outside, and then what the
/// launchers of Open MPI and of others do. Any other status is that of a rank. `record` keeps 137
/// only from `mpirun` itself.
const STOPPED: [u8; 7] = [0, 124, 129, 130, 142, 143, 255];
const OPEN_MPI_STOPPED: [u8; 3] = [1, 110, 241];
const OTHERS_STOPPED: [u8; 3] = [2, 14, 15];

/// A status that says that a rank failed.
pub struct Failure {
    status: u8,
    signal: Option<&'static str>,
}

impl Failure {
    pub fn of(meta: &Meta) -> Option<Self> {
        let status = meta.exit_status?;
        let is_open_mpi = meta.mpi_library.contains("Open MPI");
        let own: &[u8] = if is_open_mpi { &OPEN_MPI_STOPPED } else { &OTHERS_STOPPED };
        let is_status = |signal: u8| status == signal + 128 || (status == signal && !is_open_mpi);
        // Intel's `mpirun` is a script, which returns this if the true launcher is killed.
        let is_launchers = status == 137 && !is_open_mpi;
        let signal =
            CRASHES.into_iter().find_map(|(signal, name)| is_status(signal).then_some(name));
        (!STOPPED.contains(&status) && !own.contains(&status) && !is_launchers)
            .then_some(Self { status, signal })
    }

    /// MPICH's launcher returns a signal's bare number, and also the class of a fatal MPI error.
    pub fn is_surely_a_signal(&self) -> bool {
        self.signal.is_some() && self.status >= 128
    }

    pub fn in_words(&self) -> String {
        let or = if self.is_surely_a_signal() { "" } else { " or an MPI error of that class" };
        let signal = self.signal.map(|name| format!(", as after {name}{or}")).unwrap_or_default();
        format!(" The launcher's status was {}{signal}.", self.status)
    }
}

/// Intel MPI's launcher has one status for any rank's death by a signal, and for a signal to itself.
/// Ctrl-C, a scheduler and `timeout` also signal `record`, which then keeps no status.
pub fn likely_death(meta: &Meta) -> Option<&'static str> {
    (meta.exit_status == Some(255) && meta.mpi_library.contains("Intel")).then_some(
        " The launcher's status was 255, as after a rank's crash or kill. If you stopped the launcher yourself, no rank died.",
    )
}

/// For a status that may mean a death as well as a stop from outside.
pub fn doubt(meta: &Meta) -> Option<String> {
    let status = meta.exit_status?;
    let is = |name| meta.mpi_library.contains(name);
    let cause = match status {
        _ if is("Open MPI") => (status == 1).then_some("a rank's failure")?,
        255 if is("Intel") => "a rank's crash",
        _ => OTHERS_STOPPED.contains(&status).then_some("a fatal MPI error of that class")?,
    };
    Some(format!(
        "The launcher's status {status} stands for a stop from outside as well as for {cause}. If nobody stopped the job, see its output and where the ranks were."
    ))
}
