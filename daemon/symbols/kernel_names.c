#include "symbols/kernel_names.h"

#include <fcntl.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define KALLSYMS "/proc/kallsyms"
/* Reading the list is dear, so an unknown address is less and less of a reason to do it again. */
#define FIRST_PAUSE_NS (5 * SECOND_NS)
#define LONGEST_PAUSE_NS (600 * SECOND_NS)

/* BPF would tell the names regardless, but the administrator's kptr_restrict is respected. */
static bool addresses_are_shown(void)
{
	autoclose int fd = open(KALLSYMS, O_RDONLY | O_CLOEXEC);
	char head[2048] = "";

	if (fd < 0 || read(fd, head, sizeof(head) - 1) < 0)
		return false;
	for (char *rest = head, *line; (line = strsep(&rest, "\n"));)
		if (strtoull(line, NULL, 16))
			return true;
	return false;
}

static bool read_list(struct kernel_names *names)
{
	bool first = !names->read_ns;

	if (!first && monotonic_ns() - names->read_ns < names->pause_ns)
		return false;
	kallsyms_free(TAKE_PTR(names->list));

	autoclose int fd = open(KALLSYMS, O_RDONLY | O_CLOEXEC);
	int r = fd < 0 ? -errno : kallsyms_read(fd, &names->list);

	if (r < 0 && first)
		log_warning("kernel frames will have no names: %s",
			    r == -EPERM ? KALLSYMS " hides its addresses; set kernel.kptr_restrict "
						   "to 1 or less, and give hostprof CAP_SYSLOG"
					: "cannot read " KALLSYMS);
	names->read_ns = monotonic_ns();
	names->pause_ns = r < 0 ? LONGEST_PAUSE_NS
				: MIN(names->pause_ns * 4 ?: FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
	return r == 0;
}

/* The kernel writes "name", "name [module]", or the address when it knows no name. */
static bool ask_kernel(struct kernel_names *names, uint64_t address, struct kernel_symbol *symbol)
{
	if (kernel_tables_name_of(names->tables, address, symbol->name, sizeof(symbol->name)) < 0 ||
	    text_after(symbol->name, "0x"))
		return false;
	char *module = symbol->name;

	strsep(&module, " ");
	text_copy(symbol->module, sizeof(symbol->module), module && module[0] ? module + 1 : "");
	symbol->module[strcspn(symbol->module, "]")] = 0;
	return true;
}

bool kernel_names_find(struct kernel_names *names, uint64_t address, struct kernel_symbol *symbol)
{
	if (names->way == KERNEL_NAMES_UNTRIED)
		names->way = kernel_tables_name_of(names->tables, address, symbol->name,
						   sizeof(symbol->name)) == 0 &&
					     addresses_are_shown()
				     ? KERNEL_NAMES_ASKED
				     : KERNEL_NAMES_LISTED;
	if (names->way == KERNEL_NAMES_ASKED)
		return ask_kernel(names, address, symbol);
	return (names->list && kallsyms_find(names->list, address, symbol)) ||
	       (read_list(names) && kallsyms_find(names->list, address, symbol));
}

void kernel_names_clear(struct kernel_names *names)
{
	kallsyms_free(TAKE_PTR(names->list));
}
