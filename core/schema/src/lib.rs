//! Declares each table of a trace, once. `rankscope_trace` makes the row types, readers and writers
//! from this. It is a crate of its own so that the tables' names can be had without Parquet.
//!
//! `Call in calls by rank at start_ns` names the row's type, the table's folder, the column of ranks
//! that it is sorted by, and the columns of times that its chunks have bounds for. Each column has a
//! type and a packing. A function after `=>` is a column that is derived from others when read.
//!
//! Times are nanoseconds from the start of the run, on one clock for all ranks.

/// Hands the tables to the macro `$then`.
#[macro_export]
macro_rules! with_tables { ($then:ident) => { $then! {
    /// An MPI call. Sorted by rank, then start.
    Call in calls by rank at start_ns {
        rank: Rank => Dictionary,
        thread: u32 => Dictionary,
        /// Its number on that rank, from 0 and without gaps.
        call: u64 => Delta,
        function: Name => Dictionary,
        start_ns: i64 => Delta,
        /// `None` if it never returned. For folded polls, the time inside all of them.
        duration_ns: Option<i64> => Dictionary,
        /// 1, or the length of a folded run of empty polls.
        count: u64 => Dictionary,
        /// For folded polls, from the first one's entry to the last one's return.
        span_ns: Option<i64> => Plain,
        /// Payload sent or written; for a call that sends none, what it received or read.
        bytes: u64 => Dictionary,
        /// The world rank named as destination, source, root or target, or [`ANY`].
        peer: Option<i32> => Dictionary,
        tag: Option<i32> => Dictionary,
        comm: Option<u32> => Dictionary,
        /// The window or file, in the `objects` table.
        object: Option<u32> => Dictionary,
        /// Where it was called, in the `sites` table.
        site: Option<u32> => Dictionary,
        /// Above 0 for a call that a callback made inside another call.
        depth: u32 => Dictionary,
        /// The error class, if it failed.
        error: Option<i32> => Dictionary,
        /// The thread's CPU time in the computation before this call, if recorded.
        cpu_ns: Option<u64> => Plain,
        /// Context switches in the computation before this call, if recorded.
        context_switches: Option<u64> => Plain,
        /// Instructions in the computation before this call, if recorded.
        instructions: Option<u64> => Plain,
        /// Cycles in the computation before this call, if recorded.
        cycles: Option<u64> => Plain,
    } => {
        /// When the call, or the last poll of a folded run, returned.
        fn end_ns(start_ns, duration_ns, span_ns) -> Option<i64> {
            span_ns.or(duration_ns).map(|length| start_ns.saturating_add(length))
        }
        /// The computation between the polls of a folded run.
        fn computing_ns(duration_ns, span_ns, count) -> i64 {
            let between = span_ns.zip(duration_ns).map(|(span, inside)| span.saturating_sub(inside));
            between.filter(|&ns| ns > 0 && ns / count.max(1).cast_signed() > SPIN_GAP_NS).unwrap_or(0)
        }
    }

    /// A point-to-point message. Sorted by destination, then in the order of posting the receives;
    /// those without a receive come last.
    Message in messages by dst at send_ns, recv_ns {
        src: Rank => Dictionary,
        dst: Rank => Dictionary,
        tag: i32 => Dictionary,
        comm: u32 => Dictionary,
        bytes: u64 => Dictionary,
        /// When the send call was entered.
        send_ns: i64 => Delta,
        /// When the call that completed the receive returned.
        recv_ns: Option<i64> => Delta,
        /// The call on `src` that posted the send. Each link is `None` if that call was not recorded.
        send_call: Option<u64> => Delta,
        /// The call on `src` that completed the send.
        send_done_call: Option<u64> => Delta,
        /// MPI gave other requests the same handle, so a later call may have completed this one.
        send_done_guessed: bool => Plain,
        /// The call on `dst` that posted the receive.
        recv_call: Option<u64> => Delta,
        /// The call on `dst` that completed the receive.
        recv_done_call: Option<u64> => Delta,
        /// The `MPI_Probe` or `MPI_Iprobe` on `dst` that found it for the receive.
        probe_call: Option<u64> => Delta,
        mode: SendMode => Dictionary,
        any_source: bool => Plain,
        any_tag: bool => Plain,
        matching: Matching => Dictionary,
        /// The send's and the receive's elements, in the `datatypes` table.
        send_type: Option<u32> => Dictionary,
        recv_type: Option<u32> => Dictionary,
        /// The most that the receive takes.
        recv_bytes: Option<u64> => Dictionary,
        /// The calls that made the requests, if those are persistent.
        send_init_call: Option<u64> => Dictionary,
        recv_init_call: Option<u64> => Dictionary,
    }

    /// One rank's part in a collective. Sorted by rank. Rows with the same `comm`, `persistent`
    /// and `instance` are one operation.
    Collective in collectives by rank {
        rank: Rank => Dictionary,
        comm: u32 => Dictionary,
        /// For a start of a persistent collective, the `instance` of the call that created it.
        persistent: Option<u64> => Dictionary,
        /// How many collectives on this communicator, or starts of this request, came before.
        instance: u64 => Delta,
        function: Name => Dictionary,
        call: u64 => Delta,
        /// The call that completed it.
        done_call: Option<u64> => Delta,
        root: Option<Rank> => Dictionary,
        bytes_sent: u64 => Dictionary,
        bytes_received: u64 => Dictionary,
        /// The elements that it sends and receives, in the `datatypes` table, if they are of one type.
        send_type: Option<u32> => Dictionary,
        recv_type: Option<u32> => Dictionary,
        /// Such as `MPI_SUM`, the name of the program's function, or [`Collective::USER_OPERATOR`].
        operator: Option<Name> => Dictionary,
        in_place: bool => Plain,
        /// Where each pair of members has its own count: checksums of the blocks' sizes and elements.
        /// Each adds up to 0 modulo 2⁶⁴ over the members, if they agree.
        size_sum: Option<u64> => Dictionary,
        type_sum: Option<u64> => Dictionary,
    }

    /// A named stretch of one thread's time. Sorted by rank. A thread's regions of one kind nest.
    Region in regions by rank at start_ns {
        rank: Rank => Dictionary,
        thread: u32 => Dictionary,
        name: Name => Dictionary,
        /// [`Region::USER`], [`Region::OPENMP`], [`Region::TRACER`] or [`Region::STATE`].
        kind: Name => Dictionary,
        start_ns: i64 => Delta,
        /// `None` if it never ended.
        duration_ns: Option<i64> => Plain,
        site: Option<u32> => Dictionary,
    } => {
        /// `None` if it never ended.
        fn end_ns(start_ns, duration_ns) -> Option<i64> {
            duration_ns.map(|length| start_ns.saturating_add(length))
        }
    }

    /// A value inside the MPI library, from this time on. Sorted by rank within each file, and by
    /// time for each rank, source and name.
    State in states by rank at time_ns {
        rank: Rank => Delta,
        thread: u32 => Delta,
        time_ns: i64 => Delta,
        source: StateSource => Dictionary,
        /// [`State::POSTED_QUEUE`], [`State::UNEXPECTED_QUEUE`], [`State::ACTIVE_REQUESTS`] or
        /// [`State::TRANSFERS`].
        name: Name => Dictionary,
        value: i64 => Delta,
    }

    /// A stretch of a thread's time, in part of which it was ready to run but had no processor.
    /// Sorted by rank, and by time for each thread.
    CpuWait in cpu_waits by rank at start_ns {
        rank: Rank => Dictionary,
        thread: u32 => Dictionary,
        start_ns: i64 => Delta,
        duration_ns: i64 => Plain,
        waited_ns: i64 => Plain,
    }

    /// Where a thread was at one moment. Sorted by rank, and nearly by time.
    Sample in samples by rank at time_ns {
        rank: Rank => Dictionary,
        /// Threads without calls or regions are numbered after the rank's others.
        thread: u32 => Dictionary,
        time_ns: i64 => Delta,
        /// The time in this state, up to `time_ns`, that the sample stands for.
        duration_ns: i64 => Plain,
        state: ThreadState => Dictionary,
        /// The innermost frame of its call path, in the `frames` table.
        frame: u32 => Dictionary,
        /// 1, or how many samples were added up once the log kept only totals. `time_ns` is then
        /// where the totals end.
        count: u64 => Dictionary,
    }

    /// A line of a function, as reached by one call path. Sorted by `frame`, which counts from 0.
    #[derive(Serialize, Deserialize)]
    Frame in frames {
        frame: u32 => Plain,
        /// Its caller, which comes earlier in the table.
        parent: Option<u32> => Plain,
        /// Demangled. Without a symbol, the module and the function's start, as in `app+0x1230`.
        function: Name => Dictionary,
        module: Name => Dictionary,
        file: Option<Name> => Dictionary,
        line: Option<u32> => Plain,
        kind: FrameKind => Dictionary,
    }

    /// File access through POSIX or stdio: one operation, or a folded run of small ones of one kind
    /// on one file. Sorted by rank, and nearly by start.
    Io in io by rank at start_ns {
        rank: Rank => Dictionary,
        /// As in `samples`.
        thread: u32 => Dictionary,
        operation: IoOperation => Dictionary,
        path: FileName => Dictionary,
        start_ns: i64 => Delta,
        /// The time inside all of the operations.
        duration_ns: i64 => Plain,
        count: u64 => Dictionary,
        /// For a folded run, from the first one's entry to the last one's return.
        span_ns: Option<i64> => Plain,
        bytes: u64 => Dictionary,
        /// Where in the file the first one began, if that is known.
        offset: Option<u64> => Plain,
        /// Where the first one was called, in the `sites` table.
        site: Option<u32> => Dictionary,
        /// MPI made it for a call such as `MPI_File_write`, whose time includes it.
        in_mpi: bool => Plain,
    } => {
        fn end_ns(start_ns, duration_ns, span_ns) -> i64 {
            start_ns.saturating_add(span_ns.unwrap_or(duration_ns))
        }
    }

    /// Work on a GPU, or a call that launches it or waits for it. Sorted by rank, then start.
    DeviceEvent in device by rank at start_ns {
        rank: Rank => Dictionary,
        /// The thread that made the call, or launched the work; 0 if that is unknown.
        thread: u32 => Dictionary,
        /// Of work: its place among the rank's `streams` in `meta.json`.
        stream: Option<u32> => Dictionary,
        kind: DeviceKind => Dictionary,
        name: Name => Dictionary,
        start_ns: i64 => Delta,
        duration_ns: i64 => Plain,
        /// Of a copy.
        bytes: u64 => Dictionary,
        /// A call and the work that it launched have the same number.
        correlation: Option<u64> => Delta,
        /// Where the call was made, or the work launched, in the `sites` table.
        site: Option<u32> => Dictionary,
        /// The kernels of one collective have the same number on all ranks.
        collective: Option<u64> => Plain,
        /// How many ranks have that number.
        members: u32 => Dictionary,
    } => {
        fn end_ns(start_ns, duration_ns) -> i64 {
            start_ns.saturating_add(duration_ns)
        }
    }

    /// A frame of a call site's stack. Sorted by site, then depth.
    #[derive(Serialize, Deserialize)]
    SiteFrame in sites {
        site: u32 => Plain,
        /// 0 is the user's line that made the call, 1 its caller, and so on.
        depth: u32 => Plain,
        function: Option<Name> => Dictionary,
        file: Option<Name> => Dictionary,
        line: Option<u32> => Plain,
        module: Name => Dictionary,
        /// The return address, as an address in the module's file; 0 in an imported trace.
        offset: u64 => Plain,
    }

    /// A strided run of a communicator's members: from `position` on, its ranks are the world
    /// ranks `first`, `first + stride`, and so on.
    Members in communicators {
        comm: u32 => Plain,
        created_by: Name => Dictionary,
        parent: Option<u32> => Plain,
        /// 1 for the second group of an intercommunicator.
        side: u32 => Plain,
        position: u32 => Plain,
        count: u32 => Plain,
        /// `None` for processes outside the trace.
        first: Option<Rank> => Plain,
        stride: i32 => Plain,
        /// Where it was made, in the `sites` table.
        site: Option<u32> => Plain,
        /// From `MPI_Comm_set_name`.
        name: Option<Name> => Dictionary,
    }

    /// A rank that a neighbourhood collective or a one-sided epoch involves. Sorted by rank.
    Partner in partners by rank {
        rank: Rank => Plain,
        /// The communicator whose topology this is.
        comm: Option<u32> => Plain,
        /// The `MPI_Win_start` or `MPI_Win_post` whose group this is.
        call: Option<u64> => Plain,
        /// Data flows from `rank` to `peer`.
        outgoing: bool => Plain,
        peer: Rank => Plain,
    }

    /// A window or a file.
    Object in objects {
        object: u32 => Plain,
        /// `window` or `file`.
        kind: Name => Dictionary,
        comm: u32 => Plain,
        /// As the program gave it.
        name: Option<FileName> => Dictionary,
        /// Where it was made, in the `sites` table.
        site: Option<u32> => Plain,
    }

    /// A part of a sequence of elements, which the data of a message repeats. A predefined datatype
    /// has one row, with its name. Sorted by `datatype`, and then in the order of the parts.
    Datatype in datatypes {
        datatype: u32 => Plain,
        name: Option<Name> => Dictionary,
        /// Of the whole sequence.
        bytes: u64 => Plain,
        /// An earlier datatype, which comes `count` times.
        part: Option<u32> => Plain,
        count: u64 => Plain,
    }

    /// One rank's memory in a window. Sorted by rank.
    WindowMemory in windows by rank {
        rank: Rank => Plain,
        object: u32 => Plain,
        /// Its address.
        base: u64 => Plain,
        /// `None` for a dynamic window.
        bytes: Option<u64> => Plain,
        /// The bytes in one step of a displacement.
        unit: u32 => Plain,
    }

    /// A call that accesses, synchronises or frees a window. Sorted by rank, then call.
    WindowCall in window_calls by rank {
        rank: Rank => Dictionary,
        thread: u32 => Dictionary,
        call: u64 => Delta,
        function: Name => Dictionary,
        object: u32 => Dictionary,
        /// `None` for a call without one, and for `MPI_PROC_NULL`.
        target: Option<Rank> => Dictionary,
        returned: bool => Plain,
        failed: bool => Plain,
        /// Of a lock.
        exclusive: bool => Plain,
        /// A fence with `MPI_MODE_NOSUCCEED`.
        last: bool => Plain,
        /// It only synchronises, or repeats a recent look at the target.
        idle: bool => Plain,
        /// In the target's units.
        displacement: i64 => Dictionary,
        /// From there to the first byte that it accesses, and on to the end of the last.
        offset: i64 => Dictionary,
        span: u64 => Dictionary,
        /// The data at the end that it comes from, and at the other, as in `messages`.
        send_type: Option<u32> => Dictionary,
        bytes: u64 => Dictionary,
        recv_type: Option<u32> => Dictionary,
        recv_bytes: u64 => Dictionary,
    }

    /// Under `--buffers`: `count` pieces of a window's memory that one access touches. Sorted by rank.
    WindowAccess in window_accesses by rank {
        rank: Rank => Dictionary,
        /// `None` for an access to the rank's own memory, whose `offset` is its address.
        object: Option<u32> => Dictionary,
        target: Rank => Dictionary,
        /// `None` for a load or a store of an instrumented program.
        function: Option<Name> => Dictionary,
        site: Option<u32> => Dictionary,
        effect: Effect => Dictionary,
        /// Of an atomic access.
        datatype: Option<u32> => Dictionary,
        /// It follows the calls that had returned by `from_ns`, and precedes those from `until_ns` on.
        from_ns: i64 => Plain,
        until_ns: i64 => Plain,
        displacement: i64 => Dictionary,
        offset: i64 => Dictionary,
        bytes: u64 => Dictionary,
        stride: u64 => Dictionary,
        count: u64 => Dictionary,
    }

    /// What the tracer found wrong with the calls from one site. Sorted by rank.
    Misuse in misuses by rank {
        rank: Rank => Plain,
        fault: Fault => Dictionary,
        function: Name => Dictionary,
        site: Option<u32> => Plain,
        /// The call that had the buffer, or that freed or made the handle.
        other_function: Option<Name> => Dictionary,
        other_site: Option<u32> => Plain,
        /// These describe the first instance.
        text: Name => Dictionary,
        time_ns: i64 => Plain,
        /// For a rank that did not finish, at least half of them.
        count: u64 => Plain,
    }

    /// The handles from one site that were not freed where their rank's log ends. Sorted by rank.
    Unfreed in unfreed by rank {
        rank: Rank => Plain,
        /// Such as `communicator`.
        kind: Name => Dictionary,
        function: Name => Dictionary,
        site: Option<u32> => Plain,
        count: u64 => Plain,
        /// When the count last left 0, and when it last reached a new height.
        first_ns: i64 => Plain,
        last_ns: i64 => Plain,
    }

    /// An operation that was begun, and neither completed nor freed where its rank's log ends.
    /// Sorted by rank, then call.
    Pending in pending by rank {
        rank: Rank => Plain,
        /// The call that began it.
        call: u64 => Plain,
        kind: PendingKind => Dictionary,
        /// A world rank or [`ANY`]; `None` for `MPI_PROC_NULL` and for a process outside the trace.
        peer: Option<i32> => Plain,
        tag: Option<i32> => Plain,
        comm: Option<u32> => Plain,
        /// The last call that waited or polled for it.
        awaited_by: Option<u64> => Plain,
        /// MPI gave several requests one handle, so the open one may be any from this call on.
        mixed_since: Option<u64> => Plain,
        /// The most that a receive takes.
        recv_bytes: Option<u64> => Plain,
        /// The call that made the request, if that is a persistent send or receive.
        init_call: Option<u64> => Plain,
    }

    /// What `record --profile` keeps of a rank, in place of the other tables' rows. Sorted by rank.
    Total in totals by rank {
        rank: Rank => Dictionary,
        kind: TotalKind => Dictionary,
        name: Name => Dictionary,
        site: Option<u32> => Dictionary,
        count: u64 => Plain,
        time_ns: i64 => Plain,
        bytes: u64 => Plain,
    }
}}}

/// The same for the enums that columns hold, which are stored by name.
#[macro_export]
macro_rules! with_enums {
    ($then:ident) => {
        $then! {
            SendMode {
                #[default]
                Standard = "standard",
                Synchronous = "synchronous",
                Buffered = "buffered",
                Ready = "ready",
                Partitioned = "partitioned",
            }

            /// What is known of a message's receive.
            Matching {
                #[default]
                Matched = "matched",
                /// Paired by order where MPI defines none, or after a gap in a log.
                Uncertain = "uncertain",
                /// The destination was traced to its end, and no receive is known to have taken it.
                Unmatched = "unmatched",
                /// The receive lies outside what was recorded.
                Untraced = "untraced",
            }

            StateSource {
                Peruse = "peruse",
                MpiT = "mpi_t",
                #[default]
                Derived = "derived",
                /// A counter or an event value from another tool's trace.
                Imported = "imported",
            }

            ThreadState {
                /// On a processor.
                #[default]
                Running = "running",
                /// Asleep, or waiting in the kernel for a file, a lock or the like.
                Blocked = "blocked",
            }

            #[derive(Serialize, Deserialize)]
            FrameKind {
                #[default]
                Native = "native",
                /// The compiler has put its code into its parent's.
                Inlined = "inlined",
                Python = "python",
                /// A recorded MPI function. What it calls is left out.
                Mpi = "mpi",
                /// The root of the paths whose outer frames could not be found.
                Unknown = "unknown",
            }

            IoOperation {
                Read = "read",
                Write = "write",
                Open = "open",
                Close = "close",
                /// `fsync`, `fflush` and the like.
                Sync = "sync",
                /// Status, seeking, renaming, removing and so on.
                #[default]
                Metadata = "metadata",
            }

            #[derive(Serialize, Deserialize, PartialOrd, Ord)]
            #[serde(rename_all = "snake_case")]
            DeviceKind {
                #[default]
                Kernel = "kernel",
                /// A copy or a fill of memory.
                Copy = "copy",
                /// A kernel of NCCL or RCCL.
                Communication = "communication",
                /// A call on the host that queues work.
                Launch = "launch",
                /// A call on the host that returns once some work is done.
                Wait = "wait",
            }

            PendingKind {
                Send = "send",
                Receive = "receive",
                Probe = "probe",
                Collective = "collective",
                #[default]
                Other = "other",
            }

            Effect {
                #[default]
                Read = "read",
                Write = "write",
                AtomicRead = "atomic_read",
                AtomicWrite = "atomic_write",
                /// No access. Those that were complete at `from_ns` were known to a later call of the
                /// rank only at `until_ns`, since other threads made the calls between.
                LateNews = "late_news",
            }

            Fault {
                /// A bad argument or handle, or a call while MPI was not up.
                #[default]
                Invalid = "invalid",
                /// Its buffer overlaps one that is in use.
                Overlap = "overlap",
                /// Its buffer changed before the other call completed it.
                Modified = "modified",
            }

            TotalKind {
                /// Calls of one function from one site.
                #[default]
                Call = "call",
                /// One of the user's.
                Region = "region",
                /// Point-to-point sends.
                Messages = "messages",
                /// The rank's threads, and the most time that any of them spent in calls.
                Mpi = "mpi",
                Paused = "paused",
            }
        }
    };
}

macro_rules! names {
    ($(
        $(#[$attribute:meta])*
        $row:ident in $table:ident $(by $rank:ident)? $(at $($time:ident),+)?
        { $($columns:tt)+ } $(=> { $($derived:tt)+ })?
    )+) => {
        /// The folder of each table.
        pub const TABLES: [&str; [$(stringify!($table),)+].len()] = [$(stringify!($table),)+];
    };
}
with_tables!(names);
