"""The CPU target: LLVM code on SIMD lanes, a native thread pool and a native call entry."""
