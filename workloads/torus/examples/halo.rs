use mpi::traits::Communicator;
use rankscope_torus::{Algorithm, Block, Error, Exchange, Neighbourhood, Torus};

fn main() -> Result<(), Error> {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    let torus = Torus::balanced(&world, 2)?;
    let nine_points = Neighbourhood::moore(2, 1)?;

    // 100 by 100 cells, in a halo that is one cell wide.
    let mut grid = vec![f64::from(world.rank()); 102 * 102];
    let (edges, halos) = Block::halos(&[100, 100], &nine_points)?;
    let mut exchange = Exchange::alltoallw(&torus, &nine_points, edges, halos, Algorithm::Auto)?;
    for _step in 0..10 {
        exchange.run_in_place(&mut grid)?;
    }
    println!("the corner of rank {} comes from rank {}", world.rank(), grid[0]);
    Ok(())
}
