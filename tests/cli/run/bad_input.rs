//! Bad input gets status 2 and a remedy, before anything is measured or saved.

use crate::support::Folder;

fn assert_refused(folder: &Folder, cases: &[(&str, &str)]) {
    for (line, words) in cases {
        let error = folder.run(&format!("{line} --json")).refusal();
        assert!(error.starts_with("error: ") && error.contains(words), "{line}: {error}");
        assert_eq!(folder.listing("results"), [""; 0], "{line}");
    }
}

#[test]
fn an_unknown_name_gets_a_suggestion() {
    let cases = [
        ("run gem", "Did you mean `gemm`?"),
        ("run memory gemm/fp23", "Did you mean `gemm/fp32`?"),
        ("run triad", "Did you mean `memory/triad`?"),
        ("run --spec h100-smx", "Did you mean `h100-sxm`?"),
        ("run --backend cpus", "'cpu'"),
        ("run --device cpu:1", "Did you mean `cpu:0`?"),
        ("devices --device cpu:1", "Did you mean `cpu:0`?"),
        ("conformance --device cpu:1", "Did you mean `cpu:0`?"),
    ];
    assert_refused(&Folder::for_measuring(), &cases);
}

#[test]
fn a_value_out_of_range_is_told_its_range() {
    let cases = [
        ("run --shape 0", "from 1 to 1048576"),
        ("run --shape 8x0x8", "from 1 to 1048576"),
        ("run --shape 18446744073709551617", "from 1 to 1048576"),
        ("run --shape -4", "4096x2048x1024"),
        ("run --shape 8x8", "4096x2048x1024"),
        ("run --bytes 0", "from 4 B to 1 TiB"),
        ("run --bytes 9PB", "from 4 B to 1 TiB"),
        ("run --bytes -1GiB", "negative"),
        ("run --seconds 0", "from 1 ms to 60 min"),
        ("run --seconds -1", "negative"),
        ("run --seconds nan", "not a time"),
        ("run --timeout 0", "from 1 ms to 60 min"),
    ];
    assert_refused(&Folder::new(), &cases);
}

#[test]
fn flags_that_cannot_take_effect_are_refused() {
    let cases = [
        ("run --quick --full", "cannot be used with"),
        ("run memory --shape 64", "--shape is for gemm"),
        ("run gemm --bytes 1MiB", "--bytes is not for gemm"),
    ];
    assert_refused(&Folder::new(), &cases);
}

#[test]
fn a_shape_that_does_not_fit_is_refused() {
    let cases = [("run gemm/fp64 --backend cpu --shape 1000000", "gemm/fp64 needs 24 TB of memory")];
    assert_refused(&Folder::for_measuring(), &cases);
}

#[test]
fn a_broken_file_is_named() {
    let folder = Folder::new();
    folder.write("chip.toml", "name = 'A'\nmemory_bandwidth = 8000\n");
    let cases = [
        ("run --spec chip.toml", "chip.toml, line 2"),
        ("run --out chip.toml/run.json", "chip.toml is not a folder"),
        ("run --out .", "it is a folder"),
    ];
    assert_refused(&folder, &cases);
}
