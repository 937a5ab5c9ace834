/* The BPF maps that every sampler shares, and the program that checks files against them. */
#pragma once

#include "base/problem.h"
#include "process/probe.h"
#include "unwind/arena.h"
#include "walk_state.h"

#define MAX_PUBLISHED_FILES 4096
#define MAX_PUBLISHED_RUNTIMES 1024

struct kernel_tables;

int kernel_tables_new(size_t arena_bytes, struct kernel_tables **out, struct problem *problem);
void kernel_tables_free(struct kernel_tables *tables);
DEFINE_CLEANUP(struct kernel_tables, kernel_tables_free)
struct arena *kernel_tables_arena(struct kernel_tables *tables);
/* The descriptor of the map that has this name in bpf/maps.h, or -ENOENT. */
int kernel_tables_map(const struct kernel_tables *tables, const char *name);
size_t kernel_tables_memory(const struct kernel_tables *tables);
/* The part of the process's resident memory that is these maps, seen through mmap. */
size_t kernel_tables_resident(const struct kernel_tables *tables);

/* A NULL entry or record withdraws it. */
int kernel_tables_set_file(struct kernel_tables *tables, const struct file_key *key,
			   const struct file_entry *entry);
int kernel_tables_set_runtime(struct kernel_tables *tables, uint32_t host_pid,
			      const struct runtime_record *record);

/* The first sampler brings the probe along, which saves reading the kernel's BTF twice. */
bool kernel_tables_need_probe(const struct kernel_tables *tables);
/* Keeps a copy of the descriptor, and checks that the program reads this kernel rightly. */
int kernel_tables_adopt_probe(struct kernel_tables *tables, int program_fd, uint32_t spare_slot,
			      struct problem *problem);
/* Whether it does not: then mappings come from /proc alone, and keys from fstat(). */
bool kernel_tables_are_blind(const struct kernel_tables *tables);
struct probe kernel_tables_probe(const struct kernel_tables *tables);
/* The key of the mapped file, once the probe has been run on this address. */
int kernel_tables_probed_key(const struct kernel_tables *tables, uint64_t address,
			     struct file_key *key);

/* A kernel address as printk's "%ps" spells it. -EOPNOTSUPP before Linux 5.13. */
int kernel_tables_name_of(struct kernel_tables *tables, uint64_t address, char *name,
			  size_t capacity);

/* What the kernel allocates for a map, near enough. */
size_t map_memory(int map_fd);
