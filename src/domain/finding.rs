//! Every kind of finding. `docs/findings.md` is made from this list.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use Role::{Cause, Doubt, Symptom, Unfinished};
use Words::{Alone, OfDevices};

pub struct CodeInfo {
    /// The heading that the manual has it under.
    pub topic: &'static str,
    pub meaning: &'static str,
    pub role: Role,
    /// For the last line of a run, where the finding has no summary of its own.
    pub words: Words,
    pub next_step: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// It says only that something is slow.
    Symptom,
    /// It explains a symptom on the same device, even one that is graver than itself.
    Cause,
    /// A measurement has no result.
    Unfinished,
    /// The record's figures may not be what they seem, which a comparison has to say.
    Doubt,
}

#[derive(Clone, Copy)]
pub enum Words {
    /// The finding's message.
    Message,
    /// To follow the names of the finding's devices.
    OfDevices(&'static str),
    Alone(&'static str),
}

const PLAIN: CodeInfo =
    CodeInfo { topic: "", meaning: "", role: Role::Plain, words: Words::Message, next_step: None };

macro_rules! codes {
    ($($topic:literal { $($code:ident: $meaning:literal $(, $field:ident: $value:expr)*;)* })*) => {
        /// A stable name for the kind of finding, for scripts.
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[derive(strum::Display, strum::EnumString)]
        #[strum(serialize_all = "kebab-case")]
        #[serde(from = "String", into = "String")]
        #[schemars(inline)]
        pub enum Code {
            $($($code,)*)*
            /// From another release, and kept as it is.
            #[strum(default)]
            Other(String),
        }

        impl Code {
            pub const KNOWN: &[Self] = &[$($(Self::$code,)*)*];

            #[allow(clippy::needless_update)]
            pub fn info(&self) -> CodeInfo {
                match self {
                    $($(Self::$code => CodeInfo { topic: $topic, meaning: $meaning, $($field: $value,)* ..PLAIN },)*)*
                    Self::Other(_) => PLAIN,
                }
            }
        }
    };
}

impl From<String> for Code {
    fn from(name: String) -> Self {
        name.as_str().into()
    }
}

impl From<Code> for String {
    fn from(code: Code) -> Self {
        code.to_string()
    }
}

// Where a record has several symptoms, its last line tells the one that comes first here.
codes! {
    "Results" {
        WrongResult: "The output of the work differs from its reference.",
            words: OfDevices("computed a wrong result"),
            next_step: Some("Wrong results: keep work off what is named, and undo any overclocking. If a second run is wrong too, have it replaced.");
        BelowMinimum: "A result is under a floor that was given with `--min`.", role: Symptom;
        Straggler: "A device reaches less than 0.9 of the median of the other devices of its model.",
            role: Symptom, words: OfDevices("lags behind its siblings");
        BelowSpec: "A result is under the chip's floor. It warns, and fails under 0.9 of the floor.",
            role: Symptom, words: OfDevices("is slower than its spec should allow");
        AboveSpec: "A result is over 1.05 of its spec with no known cause. The spec sheet may be of another chip.",
            words: OfDevices("is faster than its spec allows");
        MinimumUnchecked: "A benchmark that has a `--min` gave no result.";
        Noisy: "Samples varied by 10% or more, or other work took 10% of the CPU time.",
            words: Alone("the machine was too noisy to judge");
        Skipped: "A measurement could have run, and did not.", role: Unfinished;
        Error: "A measurement ended in an error. This is not blamed on the hardware.", role: Unfinished;
        Timeout: "A measurement made no progress for `--timeout`. This is not blamed on the hardware.",
            role: Unfinished;
        Unsupported: "A benchmark was asked for by its full id, and this device cannot run it.",
            words: Alone("what was asked for cannot run here");
        NothingMeasured: "None of the benchmarks can run here.",
            words: Alone("what was asked for cannot run here");
        VisitsMissing: "The run ended before each CPU result had all its repetitions.",
            words: Alone("it ended early");
        ModelShapes: "Some of the model's GEMM shapes are too large for the device, and were left out.";
        NoSpec: "No spec sheet has a figure for some results. Give one with `--spec`.",
            words: OfDevices("could not be held against a spec");
        Unjudged: "No result of this accelerator could be judged.",
            words: OfDevices("could not be held against a spec");
        SpecMismatch: "The spec sheet does not match the device.",
            words: OfDevices("could not be held against a spec");
        Expectation: "What `--expect` found. It fails if a chip is missing, is another part or a MIG instance, or has less memory or power.";
        ExpectationUnchecked: "`--expect` was given, and a power limit cannot be read.";
    }
    "Finding devices" {
        BackendAbsent: "The machine has no device of the back end that was asked for.";
        BackendUnusable: "A back end has devices here, but its driver or library cannot be used.",
            words: Alone("a device could not be opened");
        DeviceUnusable: "A device is present, but cannot be opened or put under load.",
            words: OfDevices("could not be opened");
        MissingLibrary: "A vendor's library was not found, so the benchmarks that need it cannot run.";
        HiddenDevices: "The driver has GPUs that this process cannot see, as with `CUDA_VISIBLE_DEVICES`.";
        BeyondCuda: "GPUs that their vendor's own back end does not offer were left out.";
        UnreachedAccelerator: "The PCI bus has an accelerator that no back end can use.";
        IntegratedGpu: "An integrated GPU was left out.";
        SoftwareAdapter: "The device is software on the CPU, and says nothing about any GPU.";
        MaskIgnored: "`CUDA_VISIBLE_DEVICES` does not apply to this back end.";
        SharedCores: "The CPU's cores are busy, shared or not all alike, so they cannot reach the derived peak.";
    }
    "Health" {
        LinksDown: "Fewer links to other chips are up than the spec sheet has, or one went down under load.",
            role: Cause, words: OfDevices("has NVLinks down");
        LinksUnread: "The state of the links to other chips cannot be read, so only their speed is checked.";
        Fabric: "The GPU has not joined the NVLink fabric, or the fabric reports a fault on it.";
        PcieLink: "Under load, the PCIe link has fewer lanes or a lower generation than it should.",
            role: Cause, words: OfDevices("has a degraded PCIe link");
        PcieReplays: "The PCIe link sent over 80 packets again within a minute.";
        Throttling: "Heat, the power brake or a hardware slowdown lowered the clock. The ordinary power cap is not reported.",
            role: Cause, words: OfDevices("is throttled");
        PowerLimit: "The power limit is below its default.",
            role: Cause, words: OfDevices("has a lowered power limit");
        DeviceBusy: "Another process uses the device. Its results may read low, and cannot fail on speed.",
            role: Cause, words: OfDevices("is in use by another process");
        DeviceLost: "The device has dropped off the bus, or needs a reset.",
            words: OfDevices("has dropped off the bus"),
            next_step: Some("A lost device: save the kernel's log, then switch the node off and on. If it goes again, have its power, cooling and slot checked.");
        RecoveryAction: "The driver asks for a reset, a reboot or a drain.";
        Xid: "The driver reported an Xid error. A hardware Xid fails, and others warn.",
            words: OfDevices("logged an Xid error");
        EccUncorrected: "The memory had uncorrectable errors under load.",
            words: OfDevices("reports memory errors");
        EccCorrected: "The memory had errors under load, which ECC corrected.",
            words: OfDevices("reports memory errors");
        EccHistory: "The memory had uncorrectable errors before the run.",
            words: OfDevices("reports memory errors");
        EccOff: "ECC is off on a GPU that comes with it on.";
        RowRemap: "A bad memory row waits for a reset, or could not be remapped.",
            words: OfDevices("reports memory errors");
        SramErrors: "The count of uncorrectable SRAM errors is over the vendor's threshold.";
        NoTelemetry: "The vendor's management library cannot be used, so faults would not be seen.",
            words: Alone("the devices' sensors cannot be read");
        NoXids: "Xid errors cannot be read here.";
        NotChecked: "The driver does not give an answer that a check needs.";
    }
    "Soak" {
        DeviceDied: "The device crashed or hung under load. The other devices go on.",
            words: OfDevices("died or hung under load");
        Overheated: "The device passed `--max-temperature`, and its load was stopped.",
            words: OfDevices("overheated");
        NoSensor: "There is no temperature sensor, so `--max-temperature` cannot act.",
            words: Alone("a sensor that was relied on gave no reading");
        NoWork: "The device was under load, and computed nothing.";
        RateDrop: "The rate fell and stayed down.";
        Stall: "A sample came a second or more late, or its rate was under a quarter of the usual.",
            words: OfDevices("did not keep a steady rate");
        Slowdown: "The rate was under 90% of the usual for 30 s or more, without a lasting drop.",
            words: OfDevices("did not keep a steady rate");
        WarmUpLoss: "The steady rate is below that of the first two minutes. Over 10% warns.",
            words: OfDevices("did not keep a steady rate");
        Drift: "The rate has a trend over ten minutes or more. Over 3% down warns.",
            words: OfDevices("did not keep a steady rate");
        DailyCycle: "The rate has a daily cycle, in a soak of 36 hours or more. Over 3% warns.",
            words: OfDevices("did not keep a steady rate");
        CommonDrop: "All devices slowed down in the same minute. Look at power, cooling and the host.";
        StragglerCost: "What a synchronous job would lose to the slowest device. Over 5% warns.",
            role: Symptom, words: OfDevices("lags behind its siblings");
        PeakPower: "The highest power, and the largest change between two readings.";
        MeterFailed: "The power command gave no reading.",
            words: Alone("a sensor that was relied on gave no reading");
        CoarsePulse: "One batch takes over a quarter of the `--pulse` period.",
            words: Alone("the pulse could not be kept");
        LoadStopped: "The load on a device was stopped on purpose.";
        Gap: "The soak stopped, and was resumed.", words: Alone("the soak was broken off and resumed");
        Reboot: "The machine went down under load, without a shutdown.",
            words: Alone("it went down under load");
        CutShort: "The soak did not run for its whole duration.", words: Alone("the soak was cut short");
        Running: "The soak is still running.", words: Alone("the soak is still running");
        JournalDamaged: "Some lines of the journal cannot be read.", words: Alone("the journal is damaged");
        NothingRan: "The soak in this folder had already ended.";
    }
    "Energy" {
        NoPowerSensor: "The device's power could not be read.",
            words: OfDevices("has no power sensor that can be read");
        SharedSensor: "The power sensor also measures other devices or other work.",
            words: Alone("a power sensor covers more than the device");
        SweepUnfinished: "The sweep did not reach every power limit.",
            words: Alone("not every power limit was measured");
        LimitNotHeld: "Something else changed the power limit during the sweep.",
            words: Alone("not every power limit was measured");
        LimitNotRestored: "The power limit may still be the one that the sweep set.",
            words: OfDevices("did not get its power limit back");
    }
    "Jobs across nodes" {
        WrongSource: "After wrong data, the exchange was repeated in pairs, and these ranks were never right.",
            words: OfDevices("computed a wrong result");
        SlowNode: "Each rank of the node was slow three times, with at least two sound partners.",
            words: OfDevices("is slow in its exchanges with others");
        SlowRank: "One rank was slow in the same way. The cause is its GPU or that GPU's network card.",
            words: OfDevices("is slow in its exchanges with others");
        SlowLink: "Two sound ranks were slow with each other three times.",
            words: Alone("a link between nodes is slow");
        SlowPairs: "Every pair with a rank was slow, but the cause may lie elsewhere.",
            words: Alone("a link between nodes is slow");
        UnevenLinks: "The links between the ranks differ by design, so pairs are not compared.";
        PortDown: "A network port is down, or slower than the others.", role: Cause;
        NetworkDiffers: "The nodes do not all have the same network rate.",
            words: Alone("the nodes' networks differ");
        NvlinkDomains: "The job spans several NVLink domains.";
        OutsideDomain: "A node has no NVLink to any other node of the job.";
        SpareGpus: "A node has fewer ranks than GPUs.";
        RankLeftOut: "A rank had no GPU, only a MIG instance, or no collective library. The others go on.",
            words: Alone("not every rank took part");
        RankDied: "A rank crashed, was killed, or does not answer.",
            words: Alone("a rank died, hung or failed");
        RankHung: "A rank made no progress for `--timeout`, beyond the time that the message needs.",
            words: Alone("a rank died, hung or failed");
        RankFailed: "MPI, NCCL or the driver gave an error, or a rank never started.",
            words: Alone("a rank died, hung or failed");
        Interrupted: "A signal ended the job, as from `scancel` or the time limit.",
            words: Alone("the job did not finish");
        JobUnfinished: "Rank 0 was killed. This is the record as it was last saved.",
            words: Alone("the job did not finish");
    }
    "Fleets" {
        MissingDevice: "A host has fewer devices than the others.";
        Culprit: "A job across nodes found this host slow.";
        Verdict: "A record does not pass, and has no finding that explains it.";
    }
    "Storage" {
        InMemory: "The folder is in memory, so the rates are not those of a disk.",
            words: Alone("a rate may be that of memory and not of storage");
        PageCache: "The file system refuses direct I/O, so reads may come from the page cache.",
            words: Alone("a rate may be that of memory and not of storage");
        SmallFile: "The file is small enough to fit a cache of the drive or the server.";
    }
    "Imported logs" {
        LeftOut: "Some rows were understood, but are no result.";
        UnreadableRow: "A row is cut or garbled, and was left out.",
            words: Alone("a log is cut off or garbled");
        LogCutOff: "The log ends before the run does. The rows so far are kept.",
            words: Alone("a log is cut off or garbled");
        ToolError: "The tool itself reports a failure.",
            words: Alone("the measuring tool reported a failure");
        OneRank: "A collective on one rank moves no data, so it is no result.",
            words: Alone("a collective ran on one rank");
        MayBeASum: "The run had several devices, and its rate may be their sum.",
            words: Alone("a rate may be that of several devices");
        RunsDisagree: "The slowest of several runs is under 0.9 of their median.",
            words: Alone("repeated runs disagree");
        PrecisionAssumed: "The log does not name its precision. Give it with `--benchmark`.",
            words: Alone("a log does not name its precision");
        UncertainUnit: "The tool's MB may be 1,024,000 or 1,048,576 bytes.";
        Inferred: "The log does not name its collective, which was worked out from its figures.";
    }
    "Training logs" {
        NoMfu: "The model or the chip's peak is unknown, so there is no MFU.",
            words: Alone("there is no MFU to judge");
        ModelDoubt: "The log's figures do not fit the model that was given.",
            role: Doubt, words: Alone("the model's FLOPs are in doubt");
        Convention: "Which way of counting FLOPs the log's own figure follows.";
        FewSteps: "The rate rests on too few logged steps.",
            role: Doubt, words: Alone("too few steps were logged");
        OutOfMemory: "The job ran out of memory.", words: Alone("the job ran out of memory");
        JoinedLogs: "Several logs were read as the history of one job.";
        Table: "How a table's rows or columns were read.";
    }
    "Inference" {
        Model: "A remark on the model's config file.";
        SlaBroken: "Even the lowest number of users breaks the SLA.";
        ServerFailed: "The server stopped answering, even to a single request.";
        RequestsFailed: "Some requests failed.";
        RequestsResent: "Some requests met a closed connection, and were sent again.";
        SearchUnfinished: "The load test was stopped before its end.";
        LimitNotReached: "The SLA still holds at `--max-concurrency`, so the server may carry more.",
            role: Doubt;
        ClientLimit: "The machine that runs roofmark is the limit, and not the server.", role: Doubt;
        FewRequests: "There were too few requests for the percentile of the SLA.";
        OtherLengths: "Prompts or answers had another number of tokens than was asked for.", role: Doubt;
        PrefixCached: "The server took prompts from its cache, so TTFT reads too low.", role: Doubt;
        NotStreamed: "Answers arrive in one piece, so TTFT is their whole time.", role: Doubt;
        ChipsAssumed: "`--chips` was not given, so figures per chip assume one.", role: Doubt;
        NoBound: "`--model` and `--spec` are both needed for the roofline's bound.";
        AboveBound: "The rate is above the roofline's bound.", role: Doubt;
        DoesNotFit: "The model does not fit the chips that were given.", role: Doubt;
    }
}
