// The host puts the constants and the caller's `bucket` in front of this. It also writes out each
// `EACH(step);` as a call for every item, so that the private arrays can live in registers.

struct Job { length: u32, tiles: u32 }

@group(0) @binding(0) var<storage, read> keys_in: array<u32>;
@group(0) @binding(1) var<storage, read> values_in: array<u32>;
@group(0) @binding(2) var<storage, read> table: array<u32>;
@group(0) @binding(3) var<storage, read_write> keys_out: array<u32>;
@group(0) @binding(4) var<storage, read_write> values_out: array<u32>;
// By bucket and tile: first its keys there, and then those in earlier tiles.
@group(0) @binding(5) var<storage, read_write> tile_counts: array<u32>;
// Each bucket's keys; then whether a key was out of range, and one such key with its bucket.
@group(0) @binding(6) var<storage, read_write> totals: Totals;
@group(0) @binding(7) var<uniform> job: Job;

struct Totals { keys: array<u32, 256>, faults: atomic<u32>, key: u32, bucket: u32 }

const TILE = THREADS * ITEMS;

fn safe_bucket(key: u32) -> u32 {
    return min(bucket(key), BUCKETS - 1u);
}

fn tile_of(group: vec3u, groups: vec3u) -> u32 {
    return group.y * groups.x + group.x;
}

// The thread's item `i` is at `first + i * stride`.
var<private> first: u32;
var<private> stride: u32;
var<private> keys: array<u32, ITEMS>;

fn is_real(item: u32) -> bool {
    return first + item * stride < job.length;
}

fn load(item: u32) {
    keys[item] = keys_in[min(first + item * stride, job.length - 1u)];
}

// Neighbouring threads count in copies of their own, and so do not collide.
const COPIES = min(32u, 2048u / BUCKETS);
var<workgroup> copies: array<atomic<u32>, BUCKETS * COPIES>;

fn count_item(item: u32) {
    let own = bucket(keys[item]);
    if is_real(item) {
        atomicAdd(&copies[min(own, BUCKETS - 1u) * COPIES + first % COPIES], 1u);
        if own >= BUCKETS {
            if atomicExchange(&totals.faults, 1u) == 0u {
                totals.key = keys[item];
                totals.bucket = own;
            }
        }
    }
}

@compute @workgroup_size(THREADS)
fn count(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group, groups);
    if tile >= job.tiles { return; }
    first = tile * TILE + thread;
    stride = THREADS;
    EACH(load);
    for (var at = thread; at < BUCKETS * COPIES; at += THREADS) { atomicStore(&copies[at], 0u); }
    workgroupBarrier();
    EACH(count_item);
    workgroupBarrier();
    for (var own = thread; own < BUCKETS; own += THREADS) {
        var sum = 0u;
        for (var copy = 0u; copy < COPIES; copy++) { sum += atomicLoad(&copies[own * COPIES + (copy + own) % COPIES]); }
        tile_counts[own * job.tiles + tile] = sum;
    }
}

var<workgroup> sums: array<u32, SUBGROUPS>;

// A workgroup for each bucket, in which each subgroup has a stretch of the tiles. None waits for
// another workgroup, which Vulkan would not promise to end.
@compute @workgroup_size(THREADS)
fn scan(@builtin(workgroup_id) group: vec3u, @builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_size) size: u32) {
    let row = group.x * job.tiles;
    let stretch = (job.tiles + THREADS - 1u) / THREADS * size;
    let end = min(job.tiles, (subgroup + 1u) * stretch);
    var sum = 0u;
    for (var tile = subgroup * stretch + lane; tile < end; tile += size) { sum += tile_counts[row + tile]; }
    sum = subgroupAdd(sum);
    if lane == 0u { sums[subgroup] = sum; }
    workgroupBarrier();
    var before = 0u;
    for (var other = 0u; other < subgroup; other++) { before += sums[other]; }
    if lane == 0u && subgroup == THREADS / size - 1u { totals.keys[group.x] = before + sum; }
    for (var start = subgroup * stretch; start < end; start += size) {
        var own = 0u;
        if start + lane < end { own = tile_counts[row + start + lane]; }
        let place = before + subgroupExclusiveAdd(own);
        if start + lane < end { tile_counts[row + start + lane] = place; }
        before += subgroupAdd(own);
    }
}

// These three are by subgroup and bucket: its keys, where they begin in `staged`, and what takes a
// place there to one in the output.
var<workgroup> counts: array<atomic<u32>, SUBGROUPS * BUCKETS>;
var<workgroup> starts: array<u32, SUBGROUPS * BUCKETS>;
var<workgroup> shifts: array<u32, SUBGROUPS * BUCKETS>;
var<workgroup> staged: array<u32, TILE>;

var<private> own_row: u32;
var<private> own_lane: u32;
var<private> lower_lanes: vec4u;
var<private> places: array<u32, ITEMS>;
var<private> targets: array<u32, ITEMS>;

// The lanes whose bucket has the same bit.
fn alike(own: u32, bit: u32) -> vec4u {
    if 1u << bit >= BUCKETS { return LANES; }
    let is_set = (own >> bit & 1u) != 0u;
    return subgroupBallot(is_set) ^ vec4u(select(0xffffffffu, 0u, is_set));
}

fn lanes_in(mask: vec4u) -> u32 {
    return dot(countOneBits(mask & LANES), vec4u(1u));
}

fn rank(item: u32) {
    let own = safe_bucket(keys[item]);
    let peers = subgroupBallot(is_real(item)) & LANES & alike(own, 0u) & alike(own, 1u) & alike(own, 2u) & alike(own, 3u)
        & alike(own, 4u) & alike(own, 5u) & alike(own, 6u) & alike(own, 7u);
    let lowest = select(countTrailingZeros(peers) + vec4u(0u, 32u, 64u, 96u), vec4u(128u), peers == vec4u(0u));
    let leader = select(own_lane, min(min(lowest.x, lowest.y), min(lowest.z, lowest.w)), is_real(item));
    var earlier = 0u;
    if leader == own_lane && is_real(item) { earlier = atomicAdd(&counts[own_row + own], lanes_in(peers)); }
    // Another lane may lead this bucket for the next item.
    subgroupBarrier();
    places[item] = subgroupShuffle(earlier, leader) + lanes_in(peers & lower_lanes);
    targets[item] = own;
}

fn place_key(item: u32) {
    let entry = own_row + targets[item];
    places[item] += starts[entry];
    targets[item] = places[item] + shifts[entry];
    if is_real(item) {
        if REORDERS { staged[places[item]] = keys[item]; } else { keys_out[targets[item]] = keys[item]; }
    }
}

fn write_key(item: u32) {
    let place = first % TILE + item * stride;
    if is_real(item) {
        targets[item] = place + shifts[own_row + safe_bucket(staged[place])];
        keys_out[targets[item]] = staged[place];
    }
}

fn place_value(item: u32) {
    if is_real(item) {
        let value = values_in[first + item * stride];
        if REORDERS { staged[places[item]] = value; } else { values_out[targets[item]] = value; }
    }
}

fn write_value(item: u32) {
    if is_real(item) { values_out[targets[item]] = staged[first % TILE + item * stride]; }
}

@compute @workgroup_size(THREADS)
fn scatter(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_size) size: u32) {
    let tile = tile_of(group, groups);
    if tile >= job.tiles { return; }
    first = tile * TILE + subgroup * size * ITEMS + lane;
    stride = size;
    own_row = subgroup * BUCKETS;
    own_lane = lane;
    let bits = clamp(vec4i(i32(lane)) - vec4i(0, 32, 64, 96), vec4i(0), vec4i(32));
    lower_lanes = select((vec4u(1u) << vec4u(bits & vec4i(31))) - 1u, vec4u(0xffffffffu), bits == vec4i(32));
    EACH(load);
    for (var own = lane; own < BUCKETS; own += size) { atomicStore(&counts[own_row + own], 0u); }
    workgroupBarrier();
    EACH(rank);
    workgroupBarrier();

    var staged_before = select(subgroup * size * ITEMS, 0u, WHOLE_BLOCK);
    var lower_buckets = 0u;
    for (var start = 0u; start < BUCKETS; start += size) {
        let own = min(start + lane, BUCKETS - 1u);
        var in_earlier_subgroups = 0u;
        var together = 0u;
        for (var other = 0u; other < THREADS / size; other++) {
            let number = atomicLoad(&counts[other * BUCKETS + own]);
            in_earlier_subgroups += select(0u, number, other < subgroup);
            together += select(0u, number, WHOLE_BLOCK || other == subgroup);
        }
        let total = totals.keys[own];
        let inside = staged_before + subgroupExclusiveAdd(together) + select(0u, in_earlier_subgroups, WHOLE_BLOCK);
        let outside = lower_buckets + subgroupExclusiveAdd(total) + tile_counts[own * job.tiles + tile] + in_earlier_subgroups;
        if start + lane < BUCKETS {
            starts[own_row + own] = inside;
            shifts[own_row + own] = outside - inside;
        }
        staged_before += subgroupAdd(together);
        lower_buckets += subgroupAdd(total);
    }
    workgroupBarrier();

    EACH(place_key);
    if REORDERS {
        workgroupBarrier();
        EACH(write_key);
    }
    if HAS_VALUES {
        workgroupBarrier();
        EACH(place_value);
        if REORDERS {
            workgroupBarrier();
            EACH(write_value);
        }
    }
}
