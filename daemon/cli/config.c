#include "base/text.h"
#include "cli/command.h"
#include "config/show.h"

int command_config(const struct settings *settings)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	const char *action = settings->operands.count == 1 ? settings->operands.items[0] : "";
	struct problem problem;

	if (text_equal(action, "show")) {
		settings_show(settings, &text);
	} else if (text_equal(action, "check")) {
		buffer_printf(&text, "The settings are valid (%s).\n",
			      settings->file ?: "there is no " SETTINGS_DEFAULT_FILE);
	} else {
		problem_set(&problem, -EINVAL, "write `hostprof config check|show [-c FILE]`");
		return command_fail(&problem);
	}
	return command_print(&text);
}
