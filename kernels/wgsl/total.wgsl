// Adds up a share of each word. The host defines `share`, for a checksum or for a count of matches.

@group(0) @binding(0) var<storage, read_write> total: atomic<u32>;
@group(0) @binding(1) var<storage> input: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = group_number(id) * GROUP_WORDS;
    let end = min(first + GROUP_WORDS, parameters.words);
    var sum = 0u;
    for (var word = first + thread; word < end; word += THREADS) {
        sum += share(word, input[parameters.first_word + word]);
    }
    atomicAdd(&total, sum);
}
