use mpi::traits::*;

fn main() {
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let other = world.process_at_rank(1 - world.rank());
    if world.rank() == 0 {
        other.send(&1); // first
        other.send(&2); // second
    } else {
        assert_eq!([other.receive::<i32>().0, other.receive::<i32>().0], [1, 2]);
    }
}
