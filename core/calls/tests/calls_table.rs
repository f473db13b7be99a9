use rankscope_calls::{Class, FUNCTIONS, Function, Role, find, find_ignoring_case, predefined};

fn named(name: &str) -> &'static Function {
    Function::named(&format!("MPI_{name}")).unwrap()
}

fn assert_only(is_so: impl Fn(&Function) -> bool, these: &str, not_these: &str) {
    for (names, expected) in [(these, true), (not_these, false)] {
        names.split(' ').for_each(|name| assert_eq!(is_so(named(name)), expected, "{name}"));
    }
}

#[test]
fn every_function_is_found_by_its_name_and_no_other() {
    for (id, function) in FUNCTIONS.iter().enumerate() {
        assert_eq!(find(function.name), Some(id));
        assert_eq!(find(&function.name.to_uppercase()), None);
        assert_eq!(find_ignoring_case(&function.name.to_lowercase()), Some(id));
    }
    assert_eq!([find(""), find("MPI_Sen")], [None, None]);
}

#[test]
fn a_buffer_role_keeps_a_call_on_the_fast_path() {
    assert!(named("Send").has(Role::SendBuf) && named("Recv").has(Role::RecvBuf));
    assert_only(
        Function::has_plain_entry,
        "Send Isend Ssend Recv Irecv Sendrecv Sendrecv_replace Start Wait Barrier Bcast Reduce Iallreduce Scan",
        "Send_init Psend_init Bcast_init Mrecv Iprobe Test Startall Waitall Gather Alltoallv Reduce_scatter_block",
    );
}

#[test]
fn a_collective_has_a_blocking_form_with_the_same_flow() {
    for function in FUNCTIONS.iter().filter(|row| matches!(row.class, Class::Collective(_))) {
        let blocking = function.blocking_form();
        assert!(blocking.is_blocking() && blocking.class == function.class, "{}", function.name);
    }
    for (name, blocking) in [
        ("Irsend", "Rsend"),
        ("Rput", "Put"),
        ("File_iread_at", "File_read_at"),
        ("Comm_idup_with_info", "Comm_dup_with_info"),
        ("Session_init", "Session_init"),
        ("Psend_init", "Psend_init"),
    ] {
        assert_eq!(named(name).blocking_form().short_name(), blocking);
    }
}

#[test]
fn only_collectives_that_need_every_member_synchronise() {
    assert_only(
        Function::synchronises,
        "Barrier Allgather Alltoall Allreduce",
        "Ibarrier Allreduce_init Allgatherv Alltoallw Scan Exscan Bcast Reduce Neighbor_alltoall",
    );
}

#[test]
fn a_session_is_not_the_world() {
    assert_only(
        Function::is_of_world,
        "Init Init_thread Finalize",
        "Session_init Session_finalize Abort",
    );
}

#[test]
fn predefined_datatypes_fall_into_the_standards_groups() {
    use predefined::Family::*;
    let groups = [
        (Some(Signed), "INT LONG_LONG_INT SHORT INTEGER INTEGER8 INT32_T AINT OFFSET COUNT"),
        (Some(Unsigned), "UNSIGNED UNSIGNED_LONG UNSIGNED_SHORT UINT64_T"),
        (Some(Real), "FLOAT LONG_DOUBLE REAL8 DOUBLE_PRECISION"),
        (Some(Complex), "C_FLOAT_COMPLEX DOUBLE_COMPLEX CXX_LONG_DOUBLE_COMPLEX"),
        (Some(Logical), "C_BOOL LOGICAL"),
        (Some(Character), "CHAR UNSIGNED_CHAR CHARACTER INT8_T UINT8_T INTEGER1"),
        (None, "BYTE PACKED"),
    ];
    for (family, names) in groups {
        for name in names.split(' ') {
            assert_eq!(predefined::family(&format!("MPI_{name}")), family, "{name}");
        }
    }
    let pair = |first: &str, bytes, second: &str| Some([(first.into(), bytes), (second.into(), 4)]);
    assert_eq!(predefined::pair("MPI_DOUBLE_INT", 12), pair("MPI_DOUBLE", 8, "MPI_INT"));
    assert_eq!(predefined::pair("MPI_2REAL", 8), pair("MPI_REAL", 4, "MPI_REAL"));
    for single in ["MPI_INT", "MPI_LONG_LONG_INT"] {
        assert_eq!(predefined::pair(single, 8), None);
    }
}
