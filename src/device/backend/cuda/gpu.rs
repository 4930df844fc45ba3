//! One open GPU: its primary context, its streams, its kernels and its timer.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUcontext, CUevent, CUfunction, CUmodule, CUresult, CUstream};

use super::driver::{Properties, check, cuda};
use crate::base::units::Seconds;
use crate::device::backend::{Error, Result};

pub const TIMER: &str = "CUDA events in the work's own stream";

const MODULES: [&str; 4] = [
    concat!(include_str!("../../../../kernels/cuda/pattern.ptx"), "\0"),
    concat!(include_str!("../../../../kernels/cuda/stream.ptx"), "\0"),
    concat!(include_str!("../../../../kernels/cuda/audit.ptx"), "\0"),
    concat!(include_str!("../../../../kernels/cuda/reference.ptx"), "\0"),
];
const NON_BLOCKING_STREAM: u32 = 1;
const TIMING_EVENT: u32 = 0;

type ElapsedTime = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult;

/// Nothing here is ever destroyed: it lasts as long as the worker process.
pub struct Gpu {
    pub properties: Properties,
    pub context: CUcontext,
    /// All work goes here, since a non-blocking stream has no order against any other.
    pub stream: CUstream,
    /// For the traffic that opposes a timed transfer.
    pub side_stream: CUstream,
    start: CUevent,
    end: CUevent,
    elapsed_time: ElapsedTime,
    modules: [CUmodule; MODULES.len()],
}

#[derive(Clone, Copy)]
pub enum Module {
    Pattern,
    MemoryKernel,
    Audit,
    Reference,
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: u32,
    pub threads: u32,
}

impl Gpu {
    pub fn open(properties: Properties) -> Result<Self> {
        // SAFETY: both names have this signature in cuda.h. Drivers before 570 have only the second.
        let elapsed_time = unsafe {
            let symbol = |name: &str| sys::culib().get::<ElapsedTime>(name).ok().map(|function| *function);
            symbol("cuEventElapsedTime_v2").or_else(|| symbol("cuEventElapsedTime"))
        };
        let mut gpu = Self {
            elapsed_time: elapsed_time
                .ok_or_else(|| Error::Device("the driver lacks cuEventElapsedTime".into()))?,
            properties,
            context: null_mut(),
            stream: null_mut(),
            side_stream: null_mut(),
            start: null_mut(),
            end: null_mut(),
            modules: [null_mut(); MODULES.len()],
        };
        // SAFETY: each call writes one handle, and the PTX ends in a zero byte.
        unsafe {
            cuda!(cuDevicePrimaryCtxRetain(&mut gpu.context, gpu.properties.device))?;
            gpu.bind()?;
            cuda!(cuStreamCreate(&mut gpu.stream, NON_BLOCKING_STREAM))?;
            cuda!(cuStreamCreate(&mut gpu.side_stream, NON_BLOCKING_STREAM))?;
            cuda!(cuEventCreate(&mut gpu.start, TIMING_EVENT))?;
            cuda!(cuEventCreate(&mut gpu.end, TIMING_EVENT))?;
            for (module, ptx) in gpu.modules.iter_mut().zip(MODULES) {
                cuda!(cuModuleLoadData(module, ptx.as_ptr().cast()))?;
            }
        }
        Ok(gpu)
    }

    /// Makes this the GPU that the thread's next calls are about.
    pub fn bind(&self) -> Result<()> {
        // SAFETY: the context is never released.
        unsafe { cuda!(cuCtxSetCurrent(self.context)) }
    }

    pub fn function(&self, module: Module, name: &str) -> Result<CUfunction> {
        self.bind()?;
        let (mut function, name) = (null_mut(), CString::new(name).unwrap_or_default());
        // SAFETY: the module is never unloaded, and the name ends in a zero byte.
        unsafe { cuda!(cuModuleGetFunction(&mut function, self.modules[module as usize], name.as_ptr()))? };
        Ok(function)
    }

    /// As many blocks of this size as the GPU holds at once.
    pub fn resident(&self, threads: u32) -> Grid {
        let Properties { multiprocessors, threads_per_multiprocessor, .. } = self.properties;
        Grid { blocks: multiprocessors * (threads_per_multiprocessor / threads).max(1), threads }
    }

    /// # Safety
    /// The GPU must be bound, and `arguments` must point to what the kernel declares, with device
    /// memory that stays valid until the stream has finished.
    pub unsafe fn launch(&self, function: CUfunction, grid: Grid, arguments: &[*const c_void]) -> Result<()> {
        let (Grid { blocks, threads }, arguments) = (grid, arguments.as_ptr().cast_mut().cast());
        // SAFETY: passed on from the caller. The driver copies the arguments and does not write them.
        unsafe {
            cuda!(cuLaunchKernel(
                function,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                0,
                self.stream,
                arguments,
                null_mut()
            ))
        }
    }

    /// Binds the GPU, lets `queue` add work, and waits for both streams. It waits after a failure
    /// too, so that no copy outlives its host memory.
    pub fn finish(&self, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        self.bind()?;
        let queued = queue();
        // SAFETY: the streams are never destroyed.
        let waited =
            [self.stream, self.side_stream].map(|stream| unsafe { cuda!(cuStreamSynchronize(stream)) });
        waited.into_iter().fold(queued, Result::and)
    }

    /// The time on the device of what `queue` adds to the main stream.
    pub fn time(&self, queue: impl FnOnce() -> Result<()>) -> Result<Seconds> {
        self.finish(|| {
            self.mark_start()?;
            queue()?;
            self.mark_end()
        })?;
        self.elapsed()
    }

    pub fn mark_start(&self) -> Result<()> {
        self.mark(self.start)
    }

    pub fn mark_end(&self) -> Result<()> {
        self.mark(self.end)
    }

    fn mark(&self, event: CUevent) -> Result<()> {
        self.bind()?;
        // SAFETY: the event and the stream belong to the bound context.
        unsafe { cuda!(cuEventRecord(event, self.stream)) }
    }

    pub fn is_idle(&self) -> Result<bool> {
        self.bind()?;
        // SAFETY: the stream is never destroyed.
        match unsafe { sys::cuStreamQuery(self.stream) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => check("cuStreamQuery", status).map(|()| true),
        }
    }

    /// Between the two marks, once the stream has passed both.
    pub fn elapsed(&self) -> Result<Seconds> {
        self.bind()?;
        let mut milliseconds = 0.0;
        // SAFETY: the pointer is to a local, and the events are never destroyed.
        check("cuEventElapsedTime", unsafe { (self.elapsed_time)(&mut milliseconds, self.start, self.end) })?;
        Ok(Seconds(f64::from(milliseconds) / 1000.0))
    }
}

/// A kernel's argument, as `Gpu::launch` takes it.
pub fn argument<T>(value: &T) -> *const c_void {
    std::ptr::from_ref(value).cast()
}
