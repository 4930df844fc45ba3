// The random numbers of src/device/backend/pattern.rs, which must have the same bits.

fn mixed(seed: u32, index: u32) -> u32 {
    var bits = index ^ (seed * 0x9E3779B9u);
    bits = (bits ^ (bits >> 16)) * 0x7FEB352Du + seed;
    bits = (bits ^ (bits >> 15)) * 0x846CA68Bu;
    return bits ^ (bits >> 16);
}

// The bits of an fp32 in (-1, 1).
fn uniform_bits(seed: u32, index: u32) -> u32 {
    let odd = (bitcast<i32>(mixed(seed, index)) >> 7) | 1;
    return bitcast<u32>(f32(odd) * 0x1p-24f);
}

// The 29 bits of an fp64's fraction that follow those of the fp32.
fn further_fraction(seed: u32, index: u32) -> u32 {
    return mixed(~seed, index) >> 3;
}
