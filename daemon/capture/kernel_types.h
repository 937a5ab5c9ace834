/*
 * The few kernel types that a BPF object refers to. libbpf searches all of the kernel's for each
 * one that it relocates, which would be a third of the cost of starting.
 */
#pragma once

#include <bpf/btf.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* Writes to `fd`, as raw BTF, those types in the file at `path` that have a namesake in `wanted`.
 */
int kernel_types_select(const char *path, const struct btf *wanted, int fd);
