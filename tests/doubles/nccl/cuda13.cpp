// Only in the build for CUDA 13: the one place where a real library says what it was built for.
extern const char NCCL_BANNER[] = "NCCL version 2.28.9+cuda13.0";
