//! Opens an MPI library at run time, and tells which of the three binary interfaces it has.

use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};

use libloading::Library;

use crate::base::os;

/// A pointer in Open MPI and the standard interface, an `int` in MPICH. Either is passed as one word.
pub type Handle = usize;
type Input = *const c_void;
type Output = *mut c_void;

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> c_int,)*
        }

        impl Functions {
            fn find(library: &Library) -> Result<Self, String> {
                // SAFETY: these are the signatures that the standard gives.
                Ok(Self { $($name: unsafe { symbol(library, stringify!($name))? },)* })
            }
        }
    };
}

functions! {
    MPI_Init(Output, Output);
    MPI_Finalize();
    MPI_Get_library_version(*mut u8, *mut c_int);
    MPI_Error_string(c_int, *mut u8, *mut c_int);
    MPI_Comm_set_errhandler(Handle, Handle);
    MPI_Comm_size(Handle, *mut c_int);
    MPI_Comm_split(Handle, c_int, c_int, *mut Handle);
    MPI_Comm_free(*mut Handle);
    MPI_Barrier(Handle);
    MPI_Ibarrier(Handle, *mut Handle);
    MPI_Test(*mut Handle, *mut c_int, Output);
    MPI_Bcast(Output, c_int, Handle, c_int, Handle);
    MPI_Gather(Input, c_int, Handle, Output, c_int, Handle, c_int, Handle);
    MPI_Gatherv(Input, c_int, Handle, Output, *const c_int, *const c_int, Handle, c_int, Handle);
    MPI_Allreduce(Input, Output, c_int, Handle, Handle, Handle);
    MPI_Reduce_scatter_block(Input, Output, c_int, Handle, Handle, Handle);
    MPI_Allgather(Input, c_int, Handle, Output, c_int, Handle, Handle);
    MPI_Alltoall(Input, c_int, Handle, Output, c_int, Handle, Handle);
    MPI_Sendrecv(Input, c_int, Handle, c_int, c_int, Output, c_int, Handle, c_int, c_int, Handle, Output);
}

/// # Safety
/// `T` must be the symbol's type.
unsafe fn symbol<T: Copy>(library: &Library, name: &str) -> Result<T, String> {
    // SAFETY: passed on from the caller.
    let found = unsafe { library.get::<T>(name) };
    found
        .map(|symbol| *symbol)
        .map_err(|_| format!("it lacks {name}, so it is not a library of MPI 3 or later"))
}

pub struct Constants {
    pub world: Handle,
    pub byte: Handle,
    pub float: Handle,
    pub sum: Handle,
    pub errors_return: Handle,
}

impl Constants {
    const STANDARD: Self = Self { world: 0x101, byte: 0x247, float: 0x210, sum: 0x21, errors_return: 0x143 };
    const MPICH: Self = Self {
        world: 0x4400_0000,
        byte: 0x4c00_010d,
        float: 0x4c00_040a,
        sum: 0x5800_0003,
        errors_return: 0x5400_0001,
    };

    fn of(library: &Library) -> Self {
        type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        let (mut major, mut minor) = (-1, -1);
        // SAFETY: this is its signature, and it may be called before `MPI_Init`. Other interfaces give -1.
        let _ = unsafe {
            symbol::<Version>(library, "MPI_Abi_get_version").map(|get| get(&mut major, &mut minor))
        };
        if major > 0 { Self::STANDARD } else { Self::open_mpi(library).unwrap_or(Self::MPICH) }
    }

    fn open_mpi(library: &Library) -> Option<Self> {
        // SAFETY: only the address is taken.
        let address = |name| unsafe { symbol::<Input>(library, name) }.ok().map(|address| address as Handle);
        Some(Self {
            world: address("ompi_mpi_comm_world")?,
            byte: address("ompi_mpi_byte")?,
            float: address("ompi_mpi_float")?,
            sum: address("ompi_mpi_op_sum")?,
            errors_return: address("ompi_mpi_errors_return")?,
        })
    }
}

/// The first of `candidates` that loads. It is never unloaded.
pub fn open(candidates: &[PathBuf]) -> Result<(&Path, Functions, Constants), String> {
    let mut problems = Vec::new();
    for file in candidates {
        // SAFETY: loading runs the library's start-up code, in a process that may crash.
        match unsafe { os::load_with_global_symbols(file) } {
            Ok(library) => {
                let library = Box::leak(Box::new(library));
                let functions =
                    Functions::find(library).map_err(|why| format!("{}: {why}", file.display()))?;
                return Ok((file, functions, Constants::of(library)));
            }
            Err(error) => {
                let why = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
                let is_absent = why.starts_with(&*file.to_string_lossy()) && why.contains("No such file");
                problems.push(if is_absent { format!("no {}", file.display()) } else { why });
            }
        }
    }
    Err(format!("no MPI library could be loaded ({})", problems.join("; ")))
}
