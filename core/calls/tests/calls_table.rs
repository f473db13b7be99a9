use rankscope_calls::{Class, FUNCTIONS, Function, Role, find, find_ignoring_case};

fn named(name: &str) -> &'static Function {
    Function::named(&format!("MPI_{name}")).unwrap()
}

fn short_names(is_wanted: impl Fn(&Function) -> bool) -> String {
    let wanted = FUNCTIONS.iter().filter(|function| is_wanted(function));
    Vec::from_iter(wanted.map(Function::short_name)).join(" ")
}

#[test]
fn every_function_is_found_by_its_name_and_no_other() {
    for (id, function) in FUNCTIONS.iter().enumerate() {
        assert_eq!(find(function.name), Some(id));
        assert_eq!(find(&function.name.to_lowercase()), None);
        assert_eq!(find_ignoring_case(&function.name.to_lowercase()), Some(id));
    }
    assert_eq!([find(""), find("MPI_Sen")], [None, None]);
}

#[test]
fn a_buffer_role_keeps_a_call_on_the_fast_path() {
    assert!(named("Send").has(Role::SendBuf) && named("Recv").has(Role::RecvBuf));
    assert_eq!(
        short_names(Function::has_plain_entry),
        "Send Isend Ssend Issend Bsend Ibsend Rsend Irsend Recv Irecv Sendrecv Sendrecv_replace \
         Isendrecv Isendrecv_replace Start Wait Barrier Ibarrier Bcast Ibcast Reduce Ireduce \
         Allreduce Iallreduce Scan Iscan Exscan Iexscan"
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
    assert_eq!(short_names(Function::synchronises), "Barrier Allgather Alltoall Allreduce");
    assert_eq!(short_names(Function::ends_world), "Finalize");
}
