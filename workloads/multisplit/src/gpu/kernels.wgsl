// The host puts the constants, `Lanes` and the caller's `bucket` in front of this. It also writes out
// each `EACH(N, step);` as N calls: private arrays can then live in registers, and wgpu's guard against
// endless loops costs nothing. A whole tile has its own copy of the steps, which never tests the length.

// A stretch is `stretch` consecutive tiles. There are at most `TILE` stretches.
struct Job { length: u32, tiles: u32, stretch: u32, stretches: u32 }

@group(0) @binding(0) var<storage, read> keys_in: array<u32>;
@group(0) @binding(1) var<storage, read> values_in: array<u32>;
@group(0) @binding(2) var<storage, read> table: array<u32>;
@group(0) @binding(3) var<storage, read_write> keys_out: array<u32>;
@group(0) @binding(4) var<storage, read_write> values_out: array<u32>;
// Rows with a number for each bucket. A tile's has the keys in the earlier tiles of its stretch.
// After those, a stretch's has first its keys, and then their place in the output.
@group(0) @binding(5) var<storage, read_write> rows: array<u32>;
// Each bucket's keys; then whether a key was out of range, and one such key with its bucket.
@group(0) @binding(6) var<storage, read_write> totals: Totals;
@group(0) @binding(7) var<uniform> job: Job;

struct Totals { keys: array<atomic<u32>, 256>, faults: atomic<u32>, key: u32, bucket: u32 }

const TILE = THREADS * ITEMS;

var<private> thread: u32;
var<private> subgroup: u32;
var<private> lane: u32;
var<private> lanes: u32;

struct Place {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) lanes: u32,
}

// Returns the workgroup's number.
fn begin(place: Place) -> u32 {
    subgroup = place.subgroup;
    lane = place.lane;
    lanes = place.lanes;
    thread = subgroup * lanes + lane;
    first = subgroup * lanes * ITEMS + lane;
    return place.group.y * place.groups.x + place.group.x;
}

// Item `i` is at `first + i * lanes` in the tile.
var<private> first: u32;
var<private> tile_start: u32;
var<private> is_whole: bool;
var<private> keys: array<u32, ITEMS>;

fn is_real(item: u32) -> bool {
    return is_whole || tile_start + first + item * lanes < job.length;
}

fn load(item: u32) {
    if is_real(item) { keys[item] = keys_in[tile_start + first + item * lanes]; }
}

var<private> running: u32;
var<workgroup> sums: array<u32, SUBGROUPS>;

fn add_lower_subgroup(other: u32) {
    running += select(0u, sums[other], other < subgroup);
}

// Replaces `running` by its sum over the lower threads.
fn scan_workgroup() {
    let own = running;
    running = subgroupExclusiveAdd(own);
    if lane == lanes - 1u { sums[subgroup] = running + own; }
    workgroupBarrier();
    EACH(SUBGROUPS, add_lower_subgroup);
}

// ---- Count: a workgroup for each stretch.

var<workgroup> histogram: array<atomic<u32>, BUCKETS>;
var<private> highest: u32;

fn count_item(item: u32) {
    if is_real(item) {
        let own = bucket(keys[item]);
        highest = max(highest, own);
        atomicAdd(&histogram[min(own, BUCKETS - 1u)], 1u);
    }
}

fn report_fault(item: u32) {
    if is_real(item) && bucket(keys[item]) >= BUCKETS && atomicExchange(&totals.faults, 1u) == 0u {
        totals.key = keys[item];
        totals.bucket = bucket(keys[item]);
    }
}

fn count_tile(tile: u32, whole: bool) {
    is_whole = whole;
    EACH(ITEMS, load);
    workgroupBarrier();
    for (var own = thread; own < BUCKETS; own += THREADS) { rows[tile * BUCKETS + own] = atomicLoad(&histogram[own]); }
    workgroupBarrier();
    highest = 0u;
    EACH(ITEMS, count_item);
    if highest >= BUCKETS {
        EACH(ITEMS, report_fault);
    }
}

@compute @workgroup_size(THREADS)
fn count(place: Place) {
    let stretch = begin(place);
    for (var own = thread; own < BUCKETS; own += THREADS) { atomicStore(&histogram[own], 0u); }
    for (var tile = stretch * job.stretch; tile < min(job.tiles, (stretch + 1u) * job.stretch); tile++) {
        tile_start = tile * TILE;
        if tile_start + TILE <= job.length { count_tile(tile, true); } else { count_tile(tile, false); }
    }
    workgroupBarrier();
    for (var own = thread; own < BUCKETS; own += THREADS) {
        let sum = atomicLoad(&histogram[own]);
        rows[(job.tiles + stretch) * BUCKETS + own] = sum;
        atomicAdd(&totals.keys[own], sum);
    }
}

// ---- Scan: a workgroup for each bucket. None waits for another, which Vulkan would not promise to end.

var<private> column: u32;

fn load_stretch(item: u32) {
    let stretch = thread * ITEMS + item;
    keys[item] = select(0u, rows[column + min(stretch, job.stretches - 1u) * BUCKETS], stretch < job.stretches);
    running += keys[item];
}

fn place_stretch(item: u32) {
    let stretch = thread * ITEMS + item;
    if stretch < job.stretches { rows[column + stretch * BUCKETS] = running; }
    running += keys[item];
}

@compute @workgroup_size(THREADS)
fn scan(place: Place) {
    let own = begin(place);
    column = job.tiles * BUCKETS + own;
    var in_lower_buckets = 0u;
    for (var lower = lane; lower < own; lower += lanes) { in_lower_buckets += atomicLoad(&totals.keys[lower]); }
    EACH(ITEMS, load_stretch);
    scan_workgroup();
    running += subgroupAdd(in_lower_buckets);
    EACH(ITEMS, place_stretch);
}

// ---- Scatter: a workgroup for each tile.

// By subgroup and bucket: first its keys, and then their place in the tile's order by bucket.
var<workgroup> counts: array<atomic<u32>, SUBGROUPS * BUCKETS>;
// For the form `Warp`, their place in `staged`.
var<workgroup> starts: array<u32, select(1u, SUBGROUPS * BUCKETS, FORM == WARP)>;
// What takes a place in the tile's order to one in the output.
var<workgroup> shifts: array<u32, BUCKETS>;
var<workgroup> staged: array<u32, select(TILE, 1u, FORM == DIRECT)>;

const DIGIT_BITS = countTrailingZeros(LEAST_LANES);
// Then lane `b` keeps the count of bucket `b` in `tally`.
const IS_ONE_DIGIT = BUCKETS <= LEAST_LANES;
var<private> tally: u32;
var<private> all_lanes: Lanes;
var<private> lower_lanes: Lanes;
// A rank below its bucket's number, and then a place in `staged`.
var<private> places: array<u32, ITEMS>;
var<private> targets: array<u32, ITEMS>;
var<private> values: array<u32, ITEMS>;

// The lanes whose bucket has this bit as our own lane's number has it, within the digit.
fn agreeing(own: u32, bit: u32, digit: u32) -> Lanes {
    let at = digit * DIGIT_BITS + bit;
    if bit >= DIGIT_BITS || 1u << at >= BUCKETS { return Lanes(0xffffffffu); }
    return narrow(subgroupBallot((own & (1u << at)) != 0u)) ^ Lanes((lane >> bit & 1u) - 1u);
}

// The lanes whose bucket has our own lane's number as this digit.
fn with_our_digit(own: u32, digit: u32) -> Lanes {
    return all_lanes & agreeing(own, 0u, digit) & agreeing(own, 1u, digit) & agreeing(own, 2u, digit) & agreeing(own, 3u, digit)
        & agreeing(own, 4u, digit) & agreeing(own, 5u, digit) & agreeing(own, 6u, digit);
}

fn with_same_digit(own: u32, digit: u32) -> Lanes {
    if digit * DIGIT_BITS >= 8u || 1u << (digit * DIGIT_BITS) >= BUCKETS { return Lanes(0xffffffffu); }
    return subgroupShuffle(with_our_digit(own, digit), (own >> (digit * DIGIT_BITS)) % LEAST_LANES);
}

fn rank(item: u32) {
    // What lies past the end comes last in any order.
    var own = BUCKETS - 1u;
    if is_real(item) { own = min(bucket(keys[item]), own); }
    if IS_ONE_DIGIT {
        let ours = with_our_digit(own, 0u);
        places[item] = subgroupShuffle(tally, own) + lanes_in(subgroupShuffle(ours, own) & lower_lanes);
        tally += lanes_in(ours);
    } else {
        let peers = with_same_digit(own, 0u) & with_same_digit(own, 1u) & with_same_digit(own, 2u) & with_same_digit(own, 3u);
        let among_peers = lanes_in(peers & lower_lanes);
        let earlier = atomicLoad(&counts[subgroup * BUCKETS + own]);
        subgroupBarrier();
        if among_peers == 0u { atomicStore(&counts[subgroup * BUCKETS + own], earlier + lanes_in(peers)); }
        subgroupBarrier();
        places[item] = (own << 16u) + earlier + among_peers;
    }
}

fn clear_count(step: u32) {
    if step * lanes + lane < BUCKETS { atomicStore(&counts[subgroup * BUCKETS + step * lanes + lane], 0u); }
}

fn find_start(step: u32) {
    let own = step * lanes + lane;
    let entry = subgroup * BUCKETS + min(own, BUCKETS - 1u);
    let number = atomicLoad(&counts[entry]);
    let start = running + subgroupExclusiveAdd(number);
    if own < BUCKETS { starts[entry] = start; }
    running += subgroupAdd(number);
}

// Each thread orders a few consecutive buckets, in one step for each subgroup.
fn own_bucket(step: u32) -> u32 {
    return thread * BUCKETS_A_THREAD + step;
}

fn load_shift(step: u32) {
    let own = own_bucket(step);
    let tile = tile_start / TILE;
    if own < BUCKETS { shifts[own] = rows[tile * BUCKETS + own] + rows[(job.tiles + tile / job.stretch) * BUCKETS + own]; }
}

fn add_count(step: u32) {
    let own = own_bucket(step / SUBGROUPS);
    let other = step % SUBGROUPS;
    if own < BUCKETS && other * lanes < THREADS { running += atomicLoad(&counts[other * BUCKETS + own]); }
}

fn place_count(step: u32) {
    let own = own_bucket(step / SUBGROUPS);
    let other = step % SUBGROUPS;
    if own < BUCKETS && other * lanes < THREADS {
        if other == 0u { shifts[own] -= running; }
        let number = atomicLoad(&counts[other * BUCKETS + own]);
        atomicStore(&counts[other * BUCKETS + own], running);
        running += number;
    }
}

fn place_key(item: u32) {
    let own = places[item] >> 16u;
    let rank = places[item] & 0xffffu;
    let entry = subgroup * BUCKETS + own;
    if FORM == DIRECT {
        targets[item] = shifts[own] + atomicLoad(&counts[entry]) + rank;
        if is_real(item) { keys_out[targets[item]] = keys[item]; }
    } else {
        if FORM == WARP { places[item] = starts[entry] + rank; } else { places[item] = atomicLoad(&counts[entry]) + rank; }
        staged[places[item]] = keys[item];
    }
}

fn write_key(item: u32) {
    if is_real(item) {
        let place = first + item * lanes;
        let key = staged[place];
        let own = min(bucket(key), BUCKETS - 1u);
        targets[item] = place + shifts[own];
        if FORM == WARP { targets[item] += atomicLoad(&counts[subgroup * BUCKETS + own]) - starts[subgroup * BUCKETS + own]; }
        keys_out[targets[item]] = key;
    }
}

fn load_value(item: u32) {
    if is_real(item) { values[item] = values_in[tile_start + first + item * lanes]; }
}

fn stage_value(item: u32) {
    staged[places[item]] = values[item];
}

fn write_value(item: u32) {
    if FORM != DIRECT { values[item] = staged[first + item * lanes]; }
    if is_real(item) { values_out[targets[item]] = values[item]; }
}

fn scatter_tile(whole: bool) {
    is_whole = whole;
    EACH(ITEMS, load);
    EACH(BUCKETS_A_THREAD, load_shift);
    tally = lane << 16u;
    if !IS_ONE_DIGIT {
        EACH(BUCKETS_A_LANE, clear_count);
        subgroupBarrier();
    }
    EACH(ITEMS, rank);
    if IS_ONE_DIGIT && lane < BUCKETS { atomicStore(&counts[subgroup * BUCKETS + lane], tally & 0xffffu); }
    if FORM == WARP {
        subgroupBarrier();
        running = subgroup * lanes * ITEMS;
        EACH(BUCKETS_A_LANE, find_start);
    }
    workgroupBarrier();
    running = 0u;
    EACH(COUNTS_A_THREAD, add_count);
    if IS_ONE_DIGIT { running = subgroupExclusiveAdd(running); } else { scan_workgroup(); }
    EACH(COUNTS_A_THREAD, place_count);
    workgroupBarrier();
    EACH(ITEMS, place_key);
    if FORM != DIRECT {
        workgroupBarrier();
        EACH(ITEMS, write_key);
    }
    if HAS_VALUES {
        EACH(ITEMS, load_value);
        if FORM != DIRECT {
            workgroupBarrier();
            EACH(ITEMS, stage_value);
            workgroupBarrier();
        }
        EACH(ITEMS, write_value);
    }
}

@compute @workgroup_size(THREADS)
fn scatter(place: Place) {
    let tile = begin(place);
    if tile >= job.tiles { return; }
    tile_start = tile * TILE;
    all_lanes = lanes_below(lanes);
    lower_lanes = lanes_below(lane);
    if tile_start + TILE <= job.length { scatter_tile(true); } else { scatter_tile(false); }
}

fn lanes_below(end: u32) -> Lanes {
    let bits = vec4u(clamp(vec4i(i32(end)) - vec4i(0, 32, 64, 96), vec4i(0), vec4i(32)));
    return narrow(select((vec4u(1u) << (bits % 32u)) - 1u, vec4u(0xffffffffu), bits == vec4u(32u)));
}
