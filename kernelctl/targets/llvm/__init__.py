"""Lowering from the IR to LLVM text, shared by the targets that use LLVM."""
