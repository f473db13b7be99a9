//! Finds the arguments that the standard forbids. Those that it calls insignificant are not read.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_calls::{Class, Flow, Resource, Role};
use rankscope_guest::mpi::collective::Collective;
use rankscope_guest::mpi::{Arguments, Buffer, Direction, Handle, Membership, UNDEFINED};
use rankscope_rawlog::details::Operator;
use rankscope_rawlog::event::{ANY, ROOT};

use super::invalid::Invalid;
use crate::handles::{HandleCaches, Life, life};

/// `MPI_TAG_UB`, once it is known.
pub static GREATEST_TAG: AtomicI32 = AtomicI32::new(i32::MAX);

type Verdict = Result<(), Invalid>;

#[inline(always)]
fn require(holds: bool, invalid: Invalid) -> Verdict {
    if holds { Ok(()) } else { Err(invalid) }
}

#[inline(always)]
pub fn check(handles: &mut HandleCaches, arguments: &Arguments) -> Verdict {
    use Class::*;
    require(arguments.has_room_for_request(), Invalid::NullPointer("request"))?;
    pointer(arguments, Role::Flag, "flag")?;
    match arguments.function.class {
        Send(_) | Receive | PartitionedReceive | SendReceive | Probe => {
            point_to_point(handles, arguments)
        }
        MatchedReceive => data(handles, arguments.buffer(Direction::Receive), "receive buffer"),
        Wait | Test | Peek => list(arguments),
        _ => other(handles, &{ *arguments }),
    }
}

#[inline(always)]
fn pointer(arguments: &Arguments, role: Role, what: &'static str) -> Verdict {
    require(arguments.word(role) != Some(0), Invalid::NullPointer(what))
}

#[inline(always)]
fn not_negative(value: Option<i64>, what: &'static str) -> Verdict {
    value.map_or(Ok(()), |value| require(value >= 0, Invalid::Negative(what, value)))
}

#[inline(always)]
fn list(arguments: &Arguments) -> Verdict {
    not_negative(arguments.int(Role::Length).map(i64::from), "the number of requests")?;
    if arguments.length() > 0 { pointer(arguments, Role::Handles, "request") } else { Ok(()) }
}

#[inline(always)]
fn comm(handles: &mut HandleCaches, arguments: &Arguments) -> Result<Membership, Invalid> {
    let handle = arguments.handle(Role::Comm);
    let comm = handles.comm(handle);
    let is_valid = comm.id != 0 || !comm.is_freed && arguments.mpi.abi.is_comm(handle);
    require(is_valid, Invalid::Handle(Resource::Communicator, handle)).map(|()| comm.membership)
}

/// Returns whether data may move, which it does not for `MPI_PROC_NULL`. 0 ranks stand for any.
#[inline(always)]
fn peer(arguments: &Arguments, role: Role, ranks: u32) -> Result<bool, Invalid> {
    let Some(rank) = arguments.int(role) else { return Ok(false) };
    if rank.cast_unsigned() < ranks {
        return Ok(true);
    }
    let is_null = rank == arguments.mpi.abi.proc_null;
    let is_any = role == Role::Source && arguments.rank(role) == ANY;
    require(is_null || is_any || ranks == 0, Invalid::Rank(role, rank, ranks)).map(|()| !is_null)
}

#[inline(always)]
fn tag(tag: i32) -> Verdict {
    let most = GREATEST_TAG.load(Relaxed);
    require(tag.cast_unsigned() <= most.cast_unsigned(), Invalid::Tag(tag, most))
}

#[inline(always)]
fn data(handles: &mut HandleCaches, buffer: Option<Buffer>, what: &'static str) -> Verdict {
    let Some(Buffer { address, count, datatype }) = buffer.filter(|buffer| buffer.count != 0)
    else {
        return Ok(());
    };
    not_negative(Some(count), "a count")?;
    let info = handles.datatype(datatype);
    require(info.is_usable, Invalid::Handle(Resource::Datatype, datatype))?;
    // `MPI_BOTTOM` is null too, and goes with a datatype of addresses.
    require(address != 0 || info.size == 0 || info.bounds[0] != 0, Invalid::NullBuffer(what))
}

#[inline(always)]
fn point_to_point(handles: &mut HandleCaches, arguments: &Arguments) -> Verdict {
    let ranks = comm(handles, arguments)?.peers();
    if peer(arguments, Role::Dest, ranks)? {
        tag(arguments.int(Role::Tag).unwrap_or(0))?;
        data(handles, arguments.buffer(Direction::Send), "send buffer")?;
    }
    if peer(arguments, Role::Source, ranks)? {
        let wanted = arguments.int(Role::RecvTag).unwrap_or(0);
        if wanted != arguments.mpi.abi.any_tag {
            tag(wanted)?;
        }
        data(handles, arguments.buffer(Direction::Receive), "receive buffer")?;
    }
    Ok(())
}

#[inline(never)]
fn other(handles: &mut HandleCaches, arguments: &Arguments) -> Verdict {
    match arguments.function.class {
        Class::Collective(_) => {
            let own = comm(handles, arguments)?;
            root(arguments, own)?;
            let check =
                |handles: &mut _, call: &Collective, _| collective(handles, arguments, call, own);
            handles.with_collective(arguments, check).unwrap_or(Ok(()))
        }
        Class::Start | Class::Cancel | Class::FreeRequest => {
            list(arguments)?;
            let is_null = !arguments.has(Role::Length) && arguments.request(0) == Some(0);
            require(!is_null, Invalid::NullRequest)
        }
        Class::Access(kind) => access(handles, arguments, kind.into()),
        _ => constructor(handles, arguments),
    }
}

fn root(arguments: &Arguments, own: Membership) -> Verdict {
    let Some(root) = arguments.int(Role::Root) else { return Ok(()) };
    let is_special = arguments.rank(Role::Root) == ROOT || root == arguments.mpi.abi.proc_null;
    let is_valid =
        root.cast_unsigned() < own.peers() || own.is_inter() && is_special || own.size == 0;
    require(is_valid, Invalid::Rank(Role::Root, root, own.peers()))
}

fn collective(
    handles: &mut HandleCaches,
    arguments: &Arguments,
    collective: &Collective,
    own: Membership,
) -> Verdict {
    let is_root = arguments.rank(Role::Root).cast_unsigned() == own.rank;
    if collective.is_in_place() && !own.is_inter() {
        let flow = arguments.function.flow();
        let is_allowed =
            (is_root || !arguments.has(Role::Root)) && !flow.is_some_and(Flow::is_neighbourhood);
        require(is_allowed, Invalid::InPlace)?;
    }
    let (mut verdict, mut addresses) = (Ok(()), [0; 2]);
    for (direction, what) in
        [(Direction::Send, "send buffer"), (Direction::Receive, "receive buffer")]
    {
        collective.for_each_share(direction, |buffer, members, _| {
            // The first rank of `MPI_Exscan` gets nothing, and displacements may be addresses.
            let is_unread =
                members.is_empty() || arguments.has(Role::RecvDispls) && buffer.address == 0;
            let checked = Buffer { address: buffer.address | usize::from(is_unread), ..buffer };
            verdict = verdict.and_then(|()| data(handles, Some(checked), what));
            addresses[direction as usize] = if is_unread { 0 } else { buffer.address };
        });
    }
    verdict?;
    require(own.is_inter() || !addresses.contains(&arguments.mpi.abi.in_place), Invalid::InPlace)?;
    if arguments.has(Role::Operator) && addresses != [0; 2] {
        let operator = operator(handles, arguments)?;
        require(!matches!(operator, Operator::REPLACE | Operator::NO_OP), Invalid::Operator)?;
        require(addresses[0] != addresses[1] || collective.is_in_place(), Invalid::Aliased)?;
    }
    Ok(())
}

fn operator(handles: &mut HandleCaches, arguments: &Arguments) -> Result<Operator, Invalid> {
    let handle = arguments.handle(Role::Operator);
    handles.operator(handle).ok_or(Invalid::Handle(Resource::Operator, handle))
}

/// A handle that may be valid, since the tracer has not seen it freed.
fn alive(arguments: &Arguments, resource: Resource, handle: Handle) -> Verdict {
    let is_freed = || matches!(life(resource, handle), Life::FreedBy(_));
    require(
        arguments.mpi.abi.may_be(resource, handle) && !is_freed(),
        Invalid::Handle(resource, handle),
    )
}

fn access(handles: &mut HandleCaches, arguments: &Arguments, resource: Resource) -> Verdict {
    if !arguments.has(Role::Object) {
        return Ok(());
    }
    let handle = arguments.handle(Role::Object);
    let object = handles.object(handle);
    if object.id == 0 {
        alive(arguments, resource, handle)?;
    }
    if !peer(arguments, Role::Dest, object.members)? && resource == Resource::Window {
        return Ok(());
    }
    let operator =
        arguments.has(Role::Operator).then(|| operator(handles, arguments)).transpose()?;
    require(!matches!(operator, Some(Operator::User(_))), Invalid::Operator)?;
    if operator != Some(Operator::NO_OP) {
        data(handles, arguments.buffer(Direction::Send), "buffer")?;
    }
    data(handles, arguments.buffer(Direction::Receive), "buffer")?;
    data(handles, arguments.target().map(|target| Buffer { address: 1, ..target }), "target")
}

/// Any call that makes, commits or frees a handle, and those with nothing to check.
fn constructor(handles: &mut HandleCaches, arguments: &Arguments) -> Verdict {
    let Some(resource) = arguments.function.resource() else { return Ok(()) };
    for role in [Role::New, Role::Made, Role::Committed, Role::Freed, Role::Handles] {
        pointer(arguments, role, resource.noun())?;
    }
    if arguments.has(Role::Comm) {
        comm(handles, arguments)?;
    }
    let color = arguments.int(Role::Color).filter(|&color| color != UNDEFINED);
    not_negative(color.map(i64::from), "the color")?;
    let count = arguments.signed_count(Role::Count);
    not_negative(count, "the count")?;
    not_negative(arguments.signed_count(Role::BlockLength), "the block length")?;
    let size = arguments.word(Role::Size).map(|size| size as i64);
    not_negative(size, "the size")?;
    require(arguments.word(Role::Base) != Some(0) || size == Some(0), Invalid::NullBuffer("base"))?;
    // An empty window's unit is of no use.
    if let Some(unit @ ..1) = arguments.int(Role::Unit).filter(|_| size != Some(0)) {
        return Err(Invalid::Unit(unit));
    }
    for role in [Role::OldType, Role::Original].into_iter().filter(|&role| arguments.has(role)) {
        if count != Some(0) {
            alive(arguments, resource, arguments.handle(role))?;
        }
    }
    let given =
        [Role::Committed, Role::Freed, Role::Handles].map(|role| arguments.handle_behind(role));
    let abi = &arguments.mpi.abi;
    match (resource, given.into_iter().flatten().next()) {
        (Resource::Communicator, Some(comm)) if [abi.comm_world, abi.comm_self].contains(&comm) => {
            Err(Invalid::Predefined)
        }
        // Functions that the tracer does not follow return these too.
        (Resource::Group | Resource::Info | Resource::ErrorHandler | Resource::Keyval, _) => Ok(()),
        (_, handle) => handle.map_or(Ok(()), |handle| alive(arguments, resource, handle)),
    }
}
