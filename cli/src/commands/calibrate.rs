use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use rankscope_display::plot::PictureFile;
use rankscope_guest::mpi::World;
use rankscope_job::{host, launcher};
use rankscope_models::CacheLevel;
use rankscope_outputs::{Kind, Rule};
use rankscope_views::fit::figure;
use rankscope_views::simulation::calibration::text;

use crate::calibrate::{Bench, measure, places};
use crate::{output, team};

const HOW: &str = "mpirun -n 2 rankscope calibrate";

#[derive(clap::Args)]
#[command(
    after_help = "Start it as you start your program: mpirun -n 2 rankscope calibrate -o machine.toml"
)]
pub struct Args {
    /// The machine file to write
    #[arg(short, long, value_name = "MACHINE.toml", default_value = "machine.toml")]
    output: PathBuf,
    /// Use the MPI library of this program [default: the launcher's]
    #[arg(long, value_name = "PROGRAM")]
    like: Option<PathBuf>,
    /// Draw the times of messages and their models into a .svg or .png file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Replace existing files
    #[arg(long)]
    force: bool,
    /// Print JSON, with all that was measured
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    if launcher::rank().is_none() || launcher::size() == Some(1) {
        bail!(
            "calibrate measures messages, and so needs at least two ranks\nfix: start it with your launcher, as in `{HOW}`"
        );
    } else if !launcher::can_start_mpi() {
        bail!(
            "a script or a wrapper stands between the launcher and rankscope\nfix: let the launcher start it, as in `{HOW}`"
        );
    }
    let libraries = team::libraries_like(args.like.as_deref())?;
    let unsuitable = "no MPI library that suits the launcher was found\nfix: give --like with a program that this launcher can run";
    let world = World::join(libraries).filter(|world| world.size > 1).context(unsuitable)?;
    let (hosts, nodes) = places(&world).context(unsuitable)?;
    let mut bench = Bench::new(&world);
    if world.rank > 0 {
        bench.follow();
        world.leave();
        return Ok(());
    }
    let mut rule = Rule::new(args.force);
    let files = refuse_crowding(&nodes).and_then(|()| {
        let file = rule.file(&args.output, Kind::Data)?;
        Ok((file, PictureFile::claim_if_named(args.plot.as_deref(), &mut rule)?))
    });
    let measured = files.map(|files| (files, measure(&mut bench, hosts, nodes)));
    bench.dismiss();
    world.leave();

    let ((file, plot), calibration) = measured?;
    file.write(calibration.machine_file()?.as_bytes())?;
    let caches = Vec::from_iter(
        host::data_caches()
            .iter()
            .map(|cache| CacheLevel { level: cache.level, bytes: cache.bytes }),
    );
    let fits = Vec::from_iter(
        [&calibration.within_node, &calibration.network]
            .into_iter()
            .flatten()
            .map(|path| path.fit(&caches)),
    );
    match plot.zip(fits.last()) {
        Some((plot, Ok(fit))) => figure(fit).write(&plot)?,
        Some((_, Err(refusal))) => output::warn(&format!("nothing is drawn: {refusal}")),
        None => {}
    }
    let next = format!(
        "\nNext: rankscope predict --machine {}\n",
        output::quoted(&args.output.to_string_lossy())
    );
    output::print_result(args.json, &calibration, || text(&calibration, &fits) + &next)
}

/// It would time the scheduler, and with ranks that spin, for minutes.
fn refuse_crowding(nodes: &[u32]) -> Result<()> {
    let (ranks, cpus) = (nodes.iter().filter(|&&node| node == 0).count(), host::cpus_online());
    if ranks > cpus as usize {
        bail!(
            "{ranks} ranks share the {cpus} processors of {}\nfix: start at most {cpus} on a node",
            host::name()
        );
    }
    Ok(())
}
