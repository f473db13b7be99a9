//! The gain that `analyze` estimates for an uneven LAMMPS run, beside what balancing really gives.

use rankscope_tests::{LAMMPS_MELT, Mpi, Sandbox, median};

const TURNS: usize = 7;

fn main() {
    let sandbox = Sandbox::default();
    sandbox.run(&format!(
        "sed 's/^run.*/run 400/; s/^region.*/region box block 0 14 0 10 0 10/' {LAMMPS_MELT} > even
         sed 's/^pair_style/balance 1.0 x 0.75\\n&/' even > uneven"
    ));
    let analyze = |input| {
        let lammps = format!(
            "{} --mca mpi_yield_when_idle 0 lmp -log none -screen none -in {input}",
            Mpi::OPEN_MPI.run(2)
        );
        sandbox.json(&format!("rankscope record --force -- {lammps} && rankscope analyze --json"))
    };
    let (mut estimated, mut uneven, mut even) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..TURNS {
        let result = analyze("uneven");
        assert_eq!(result["findings"][0]["kind"], "imbalance");
        estimated.push(result["findings"][0]["gain_s"].as_f64().unwrap());
        uneven.push(result["duration_s"].as_f64().unwrap());
        even.push(analyze("even")["duration_s"].as_f64().unwrap());
    }
    let (estimated, real) = (median(&estimated), median(&uneven) - median(&even));
    println!(
        "Medians of {TURNS}: uneven {:.2} s, estimated gain {estimated:.2} s, real gain {real:.2} s, ratio {:.2}",
        median(&uneven),
        estimated / real
    );
}
