//! What `record --gpu` adds to a launch on the stand-in for CUDA. A real CUPTI's own cost comes on top.

use rankscope_tests::{Mpi, Sandbox, build_gpu_stand_in, median};

fn main() {
    let sandbox = Sandbox::default();
    build_gpu_stand_in(&sandbox, 13);
    let job = format!("{} ./app launches", Mpi::OPEN_MPI.run(1));
    let ns = |printed: String| printed.trim().parse::<f64>().expect("it prints one number");
    let turns = [(); 11]
        .map(|()| [sandbox.run(&job), sandbox.record("--gpu", &job).0].map(|run| ns(run.stdout)));
    let [untraced, traced] = [0, 1].map(|side| median(&turns.map(|turn| turn[side])));
    println!(
        "A launch takes {untraced:.0} ns untraced and {traced:.0} ns traced: {:.0} ns more",
        traced - untraced
    );
}
