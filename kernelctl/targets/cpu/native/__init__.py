"""The native runtime, generated as LLVM text so that no C compiler is needed."""
