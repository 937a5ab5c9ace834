#include "capture/kernel_tables.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"

#define HASH_ELEMENT_OVERHEAD 64 /* struct htab_elem and a bucket */
#define MISREAD_REMEDY                                                                          \
	"if --btf is given, check that the file is this kernel's, and otherwise please report " \
	"the kernel's version"

enum table {
	TABLE_COMMON,
	TABLE_ARENA,
	TABLE_FILES,
	TABLE_PAGES,
	TABLE_RUNTIMES,
	TABLE_COUNT,
};

static const struct shape {
	const char *name;
	enum bpf_map_type type;
	uint32_t key_size, value_size, entries;
} shapes[TABLE_COUNT] = {
	{ "common", BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), sizeof(struct common_tables), 1 },
	{ "arena", BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), sizeof(struct row_block), 0 },
	{ "files", BPF_MAP_TYPE_HASH, sizeof(struct file_key), sizeof(struct file_entry),
	  MAX_PUBLISHED_FILES },
	{ "pages", BPF_MAP_TYPE_HASH, sizeof(uint64_t), sizeof(struct page_entry),
	  ARENA_MAX_PAGES },
	{ "runtimes", BPF_MAP_TYPE_HASH, sizeof(uint32_t), sizeof(struct runtime_record),
	  MAX_PUBLISHED_RUNTIMES },
};

struct kernel_tables {
	int fds[TABLE_COUNT];
	struct arena_memory memory;
	struct arena *arena;
	size_t kernel_bytes;
	struct probe probe;
};

static int set_entry(struct kernel_tables *tables, enum table table, const void *key,
		     const void *value)
{
	if (value)
		return bpf_map_update_elem(tables->fds[table], key, value, BPF_ANY);
	return bpf_map_delete_elem(tables->fds[table], key);
}

/* The map has room for every page of the arena; were one left out, its samples would be cold. */
static void publish_page(void *context, uint64_t page, const struct page_entry *entry)
{
	set_entry(context, TABLE_PAGES, &page, entry);
}

static void *map_shared(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

size_t map_memory(int map_fd)
{
	struct bpf_map_info info = {};
	uint32_t size = sizeof(info);

	if (bpf_obj_get_info_by_fd(map_fd, &info, &size) < 0)
		return 0;
	if (info.type == BPF_MAP_TYPE_RINGBUF)
		return info.max_entries;

	size_t element = roundup(info.value_size, 8);

	if (info.type != BPF_MAP_TYPE_ARRAY)
		element += roundup(info.key_size, 8) + HASH_ELEMENT_OVERHEAD;
	return element * info.max_entries;
}

int kernel_tables_new(size_t arena_bytes, struct kernel_tables **out, struct problem *problem)
{
	AUTO(kernel_tables_free) struct kernel_tables *tables = calloc(1, sizeof(*tables));
	uint32_t blocks = arena_bytes / sizeof(struct row_block);

	if (!tables)
		return problem_set(problem, -ENOMEM, "%m");
	tables->probe.fd = -1;
	memset(tables->fds, -1, sizeof(tables->fds));
	for (enum table i = 0; i < TABLE_COUNT; i++) {
		const struct shape *shape = &shapes[i];
		LIBBPF_OPTS(bpf_map_create_opts, options,
			    .map_flags = shape->type == BPF_MAP_TYPE_ARRAY ? BPF_F_MMAPABLE : 0);

		tables->fds[i] =
			bpf_map_create(shape->type, shape->name, shape->key_size, shape->value_size,
				       shape->entries ?: blocks, &options);
		if (tables->fds[i] < 0)
			return problem_refused(problem, PROBLEM_BPF_LOAD, tables->fds[i],
					       "cannot create a BPF map");
		tables->kernel_bytes += map_memory(tables->fds[i]);
	}

	struct arena_memory *memory = &tables->memory;

	*memory = (struct arena_memory){ .word_count = (size_t)blocks * ROWS_PER_BLOCK,
					 .publish = publish_page,
					 .context = tables };
	memory->common = map_shared(tables->fds[TABLE_COMMON], sizeof(*memory->common));
	memory->words = map_shared(tables->fds[TABLE_ARENA], memory->word_count * sizeof(uint32_t));
	if (!memory->common || !memory->words || arena_new(memory, &tables->arena) < 0)
		return problem_set(problem, -errno, "cannot map the unwind tables: %m");
	*out = TAKE_PTR(tables);
	return 0;
}

void kernel_tables_free(struct kernel_tables *tables)
{
	if (!tables)
		return;
	arena_free(tables->arena);
	if (tables->memory.common)
		munmap(tables->memory.common, sizeof(*tables->memory.common));
	if (tables->memory.words)
		munmap(tables->memory.words, tables->memory.word_count * sizeof(uint32_t));
	for (enum table i = 0; i < TABLE_COUNT; i++)
		close_fd(&tables->fds[i]);
	close_fd(&tables->probe.fd);
	free(tables);
}

struct arena *kernel_tables_arena(struct kernel_tables *tables)
{
	return tables->arena;
}

int kernel_tables_map(const struct kernel_tables *tables, const char *name)
{
	for (enum table i = 0; i < TABLE_COUNT; i++)
		if (text_equal(shapes[i].name, name))
			return tables->fds[i];
	return -ENOENT;
}

size_t kernel_tables_memory(const struct kernel_tables *tables)
{
	return tables->kernel_bytes;
}

size_t kernel_tables_resident(const struct kernel_tables *tables)
{
	/* Their mappings are populated, as older kernels do unasked. */
	return sizeof(*tables->memory.common) + tables->memory.word_count * sizeof(uint32_t);
}

int kernel_tables_set_file(struct kernel_tables *tables, const struct file_key *key,
			   const struct file_entry *entry)
{
	int r = set_entry(tables, TABLE_FILES, key, entry);

	__atomic_fetch_add(&tables->memory.common->files_version, 1, __ATOMIC_SEQ_CST);
	return r;
}

int kernel_tables_set_runtime(struct kernel_tables *tables, uint32_t host_pid,
			      const struct runtime_record *record)
{
	return set_entry(tables, TABLE_RUNTIMES, &host_pid, record);
}

bool kernel_tables_need_probe(const struct kernel_tables *tables)
{
	return tables->probe.fd < 0;
}

struct probe kernel_tables_probe(const struct kernel_tables *tables)
{
	return tables->probe;
}

int kernel_tables_name_of(struct kernel_tables *tables, uint64_t address, char *name,
			  size_t capacity)
{
	struct probe_answer *answer = &tables->memory.common->probe;

	answer->name[0] = 0;
	if (probe_run(tables->probe, address) < 0 || !answer->name[0])
		return -EOPNOTSUPP;
	text_copy(name, capacity, answer->name);
	return 0;
}

int kernel_tables_probed_key(const struct kernel_tables *tables, uint64_t address,
			     struct file_key *key)
{
	const struct probe_answer *answer = &tables->memory.common->probe;

	if (!answer->start || answer->start > address || !answer->key.size)
		return -ENXIO;
	*key = answer->key;
	return 0;
}

bool kernel_tables_are_blind(const struct kernel_tables *tables)
{
	return tables->memory.common->calibration.is_blind;
}

/* Whether the probe finds a mapping of this program where it is. */
static int check_walk(struct kernel_tables *tables)
{
	autoclose int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	void *mapped = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	struct file_key key;

	if (mapped == MAP_FAILED)
		return -errno;

	int r = probe_run(tables->probe, (uintptr_t)mapped)
			?: kernel_tables_probed_key(tables, (uintptr_t)mapped, &key);

	if (r == 0 && (tables->memory.common->probe.start != (uintptr_t)mapped ||
		       (off_t)key.size != lseek(fd, 0, SEEK_END)))
		r = -ENXIO;
	munmap(mapped, 1);
	return r;
}

int kernel_tables_adopt_probe(struct kernel_tables *tables, int program_fd, uint32_t spare_slot,
			      struct problem *problem)
{
	struct calibration *calibration = &tables->memory.common->calibration;

	tables->probe = (struct probe){ fcntl(program_fd, F_DUPFD_CLOEXEC, 0), spare_slot };

	int r = check_walk(tables);

	if (r < 0 && r != -ENXIO) {
		close_fd(&tables->probe.fd);
		return problem_refused(problem, PROBLEM_BPF_LOAD, r, "cannot run a BPF program");
	}
	if (!calibration->registers_offset) {
		close_fd(&tables->probe.fd);
		return problem_set(problem, -EOPNOTSUPP,
				   "the sampler cannot find a task's registers in this "
				   "kernel; " MISREAD_REMEDY);
	}
	calibration->is_blind = r < 0;
	if (calibration->is_blind)
		log_warning("the sampler cannot find a process's mappings in this kernel, so every "
			    "stack is unwound in user space, which costs more and misses short "
			    "processes; " MISREAD_REMEDY);
	return 0;
}
