//! Event streams, however they are cut.

use proptest::prelude::*;
use roofmark::base::units::Seconds;
use roofmark::domain::record::inference::FailureKind;
use roofmark::measure::inference::answer::{Answer, Reader};
use roofmark::measure::inference::events::{LONGEST_EVENT, Parser, TooLong};
use roofmark::measure::inference::{ApiKey, Failure};

const TEXT: &str = "data: {\"choices\": [{\"delta\": {\"content\": \"é\"}}]}\n\n";
const USAGE: &str =
    "data: {\"choices\": [], \"usage\": {\"prompt_tokens\": 5, \"completion_tokens\": 3}}\n\n";
const DONE: &str = "data: [DONE]\n\n";

/// A piece arrives each second.
fn read(pieces: &[impl AsRef<[u8]>]) -> Result<Answer, Failure> {
    let key = ApiKey::default();
    let mut reader = Reader::new(128, &key);
    for (second, piece) in (1..).zip(pieces) {
        reader.feed(piece.as_ref(), Seconds(second.into()))?;
    }
    reader.finish(Seconds(1e6))
}

fn events<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
    let mut parser = Parser::default();
    let mut events: Vec<String> = pieces.into_iter().flat_map(|piece| parser.feed(piece).unwrap()).collect();
    events.extend(parser.finish());
    events
}

mod samples {
    use super::{FailureKind, events, read};
    use crate::support::sample;

    #[test]
    #[ignore = "needs other people's logs"]
    fn real_servers_streams_read_alike_when_split_at_any_byte() {
        for (name, count, expected) in [
            ("vllm-chat", 17, Ok((13, 46, 14, Some(0)))),
            ("llamacpp-reasoning", 127, Ok((123, 18, 128, Some(17)))),
            ("llamacpp-length", 24, Ok((20, 35, 24, Some(34)))),
            ("tgi-chat", 11, Err(FailureKind::Unusable)),
        ] {
            let bytes = std::fs::read(sample(&format!("samples/serving/{name}.sse"))).unwrap();
            let whole = events([&bytes[..]]);
            assert_eq!(whole.len(), count, "{name}");
            for length in [1, 2, 3, 61, 1460, bytes.len()] {
                let answer = read(&Vec::from_iter(bytes.chunks(length))).map_err(|failure| failure.kind);
                let counts =
                    answer.map(|it| (it.arrivals.len(), it.input_tokens, it.output_tokens, it.cached_tokens));
                assert_eq!(counts, expected, "{name} in pieces of {length}");
            }
            // Event by event, or the work would grow with the square of a long stream.
            for event in std::str::from_utf8(&bytes).unwrap().split_inclusive("\n\n").map(str::as_bytes) {
                let uncut = events([event]);
                (0..event.len()).for_each(|cut| assert_eq!(events([&event[..cut], &event[cut..]]), uncut));
            }
        }
    }
}

#[test]
fn a_role_is_no_first_token_and_the_usage_is_no_last() {
    let role = "data: {\"choices\": [{\"delta\": {\"role\": \"assistant\", \"content\": \"\"}}]}\n\n";
    let reasoning = TEXT.replace("content", "reasoning");
    let answer = read(&[role, ": ping\n\n", &reasoning, TEXT, USAGE, DONE]).unwrap();
    assert_eq!(
        (answer.ttft(), answer.ended, answer.tpot()),
        (Seconds(3.0), Seconds(4.0), Some(Seconds(0.5)))
    );
}

#[test]
fn last_tokens_without_text_still_take_their_time() {
    let finish = "data: {\"choices\": [{\"text\": \"\", \"finish_reason\": \"length\"}]}\n\n";
    assert_eq!(read(&[TEXT, "", finish, USAGE]).unwrap().tpot(), Some(Seconds(1.0)));
}

#[test]
fn reasoning_that_is_counted_but_not_streamed_does_not_shorten_tpot() {
    let usage = USAGE.replace("3}", "5, \"completion_tokens_details\": {\"reasoning_tokens\": 2}}");
    let tpot = |first: &str| read(&[first, TEXT, TEXT, &usage, DONE]).unwrap().tpot();
    assert_eq!(tpot(TEXT), Some(Seconds(1.0)));
    assert_eq!(tpot(&TEXT.replace("content", "reasoning")), Some(Seconds(0.5)));
}

#[test]
fn an_empty_usage_does_not_undo_the_counts() {
    assert_eq!(read(&[TEXT, USAGE, "data: {\"usage\": {}}\n\n", DONE]).unwrap().output_tokens, 3);
}

#[test]
fn a_stream_that_is_not_whole_gives_no_answer() {
    let aborted = "data: {\"choices\": [{\"finish_reason\": \"abort\"}]}\n\n";
    for (pieces, words) in [
        (&[TEXT, TEXT][..], "ended after 2 chunks"),
        (&[TEXT, USAGE], "ended after 1 chunks"),
        (&[TEXT, &TEXT[..20]], "garbled"),
        (&[TEXT, "data: {\"error\": {\"message\": \"out of memory\"}}\n\n", USAGE, DONE], "(out of memory)"),
        (&[TEXT, "data: {\"object\": \"error\", \"message\": \"no room\"}\n\n", DONE], "(no room)"),
        (&[TEXT, aborted, USAGE, DONE], "gave up"),
        (&[TEXT, DONE], "no token counts"),
        (&[USAGE, DONE], "no text"),
        (&[TEXT; 600], "far past --output-tokens"),
    ] {
        crate::inference::assert_says(&read(pieces).unwrap_err().to_string(), words);
    }
}

#[test]
fn an_endless_event_is_refused() {
    assert_eq!(Parser::default().feed(&vec![b'x'; LONGEST_EVENT + 1]), Err(TooLong));
    assert_eq!(Parser::default().feed("data: 1234567\n".repeat(LONGEST_EVENT / 7).as_bytes()), Err(TooLong));
}

proptest! {
    #![proptest_config(crate::inference::seeded())]

    #[test]
    fn what_was_sent_is_read_whatever_the_line_ends_and_the_cuts(
        sent in prop::collection::vec("[a-z{:é漢][a-z:é漢 \n]{0,12}", 0..8),
        start in "\u{feff}?",
        end in "\n|\r\n|\r",
        space in " |",
        noise in "(: ping\n|event: message\n|id: 7\n|\n){0,2}",
        length in 1..40usize,
    ) {
        let event = |data: &String| format!("{noise}data:{space}{}\n\n", data.replace('\n', "\ndata: "));
        let stream = start + &sent.iter().map(event).collect::<String>().replace('\n', &end);
        prop_assert_eq!(events(stream.as_bytes().chunks(length)), sent);
    }

    #[test]
    fn any_bytes_read_the_same_in_pieces(
        stream in prop::string::bytes_regex("(?-u)(data:|\r|\n| |\\xff|\\xc3|x|\\{){0,40}").unwrap(),
        length in 1..9usize,
    ) {
        prop_assert_eq!(events(stream.chunks(length)), events([&stream[..]]));
        prop_assert!(read(&[stream]).is_err());
    }
}
