#include "capture/kernel_types.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"

#define DEEPEST_NESTING 64

DEFINE_CLEANUP(struct btf, btf__free)

struct selection {
	const struct btf *kernel;
	struct btf *chosen;
	uint32_t *copies; /* by the kernel's ID; 0 until copied */
	int error;
};

/* The IDs of the types that a type is made of. A pointer's target does not matter to CO-RE. */
static __u32 *part_of(struct btf_type *type, int index)
{
	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type))
		return index == 0   ? &btf_array(type)->type
		       : index == 1 ? &btf_array(type)->index_type
				    : NULL;
	return index == 0 && (btf_is_mod(type) || btf_is_typedef(type)) ? &type->type : NULL;
}

/* Adding a type can move the others. */
static struct btf_type *chosen_type(const struct selection *selection, int id)
{
	return (struct btf_type *)btf__type_by_id(selection->chosen, id);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST_NESTING */
static uint32_t copy_type(struct selection *selection, uint32_t id, int depth)
{
	const struct btf_type *type = btf__type_by_id(selection->kernel, id);

	if (!id || !type || depth > DEEPEST_NESTING)
		return 0;
	if (selection->copies[id])
		return selection->copies[id];

	int copy = btf_is_ptr(type) ? btf__add_ptr(selection->chosen, 0)
				    : btf__add_type(selection->chosen, selection->kernel, type);

	if (copy < 0) {
		selection->error = copy;
		return 0;
	}
	selection->copies[id] = copy;
	for (int i = 0; part_of(chosen_type(selection, copy), i); i++) {
		uint32_t part =
			copy_type(selection, *part_of(chosen_type(selection, copy), i), depth + 1);

		*part_of(chosen_type(selection, copy), i) = part;
	}
	return copy;
}

/* Without the suffix of a version; NULL for what no relocation can start from. */
static const char *root_name(const struct btf *types, uint32_t id, size_t *length)
{
	const struct btf_type *type = btf__type_by_id(types, id);

	if (!type->name_off ||
	    !(btf_is_struct(type) || btf_is_any_enum(type) || btf_is_typedef(type)))
		return NULL;
	const char *name = btf__name_by_offset(types, type->name_off);
	const char *suffix = name ? strstr(name, "___") : NULL;

	*length = suffix ? (size_t)(suffix - name) : strlen(name ?: "");
	return name;
}

/* From Linux 6.16 the kernel's types can be mapped, which spares one copy of 5 MB. */
static struct btf *read_types(const char *path)
{
	autoclose int fd = text_equal(path, KERNEL_BTF) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	struct stat status;
	void *bytes = fd < 0 || fstat(fd, &status) < 0
			      ? MAP_FAILED
			      : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return btf__parse(path, NULL);

	struct btf *types = btf__new(bytes, status.st_size);

	munmap(bytes, status.st_size);
	return types ?: btf__parse(path, NULL);
}

int kernel_types_select(const char *path, const struct btf *wanted, int fd)
{
	AUTO(btf__free) struct btf *kernel = read_types(path);

	if (!kernel)
		return -errno;

	AUTO_CLEAR(intern_clear) struct intern names = {};
	AUTO(btf__free) struct btf *chosen = btf__new_empty();
	autofree uint32_t *copies = calloc(btf__type_cnt(kernel), sizeof(*copies));
	struct selection selection = { kernel, chosen, copies, chosen && copies ? 0 : -ENOMEM };
	const char *name;
	size_t length;
	__u32 size;

	for (uint32_t id = 1; id < btf__type_cnt(wanted); id++)
		if ((name = root_name(wanted, id, &length)) && intern_add(&names, name, length) < 0)
			return -ENOMEM;
	for (uint32_t id = 1; id < btf__type_cnt(kernel) && !selection.error; id++)
		if ((name = root_name(kernel, id, &length)) &&
		    intern_find(&names, name, length) >= 0)
			copy_type(&selection, id, 0);
	if (selection.error)
		return selection.error;

	const void *bytes = btf__raw_data(chosen, &size);

	return bytes ? file_write_all(fd, bytes, size) : -ENOMEM;
}
