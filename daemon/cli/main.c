#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "config/flags.h"
#include "config/nearest.h"
#include "format/format.h"
#include "helper/mains.h"

struct command {
	const char *name;
	enum command_id id;
	int (*run)(const struct settings *settings);
	const char *operands; /* NULL when it takes none */
	const char *summary;
	const char *examples;
};

static const struct command commands[] = {
	{ "run", FOR_RUN, command_run, NULL,
	  "sample, store and export continuously, until SIGTERM or SIGINT",
	  "  hostprof run\n"
	  "  hostprof run --unit 'nginx*' --otlp http://localhost:4318\n" },
	{ "record", FOR_RECORD, command_record, "[-- COMMAND...]",
	  "take one profile now: of the host, a process or a command",
	  "  hostprof record -d 10s\n"
	  "  hostprof record -p 1234 -e off-cpu -d 30s -o waits.html\n"
	  "  hostprof record -o build.pb.gz -- make -j8\n" },
	{ "report", FOR_REPORT, command_report, "[FILE...]",
	  "make a profile from the store, or from pprof or folded files",
	  "  hostprof report --since 03:00 --until 03:15 -o night.html\n"
	  "  hostprof report --since 10m --where service.name=redis\n"
	  "  hostprof report after.pb.gz --base before.pb.gz -o change.html\n" },
	{ "top", FOR_TOP, command_top, NULL, "watch the hottest services, processes and functions",
	  "  hostprof top\n"
	  "  hostprof top -p 1234\n" },
	{ "status", FOR_STATUS, command_status, NULL,
	  "show what the daemon sees, loses, costs and has sent", "  hostprof status --json\n" },
	{ "doctor", FOR_DOCTOR, command_doctor, NULL,
	  "check that this host, or a process, can be profiled; if not, say why",
	  "  hostprof doctor\n"
	  "  hostprof doctor -p 1234\n"
	  "  hostprof doctor --otlp http://localhost:4318 --json\n" },
	{ "config", FOR_CONFIG, command_config, "check|show",
	  "validate or print the settings that `run` would use",
	  "  hostprof config check -c new.yaml\n"
	  "  hostprof config show\n" },
};

static void describe_program(struct buffer *out)
{
	buffer_add_text(out,
			"usage: hostprof COMMAND [OPTION...]\n\n"
			"Profiles every process on a Linux host, with no change to any of them.\n\n"
			"Commands:\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		buffer_printf(out, "  %-8s%s\n", commands[i].name, commands[i].summary);
	buffer_add_text(out, "\n`hostprof COMMAND --help` lists a command's options, and "
			     "--version prints the version.\n"
			     "Exit status: 0 done, 1 failed, 2 bad usage or settings.\n");
}

static int print_help(const struct command *command)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};

	if (!command) {
		describe_program(&text);
		return command_print(&text);
	}
	buffer_printf(&text, "usage: hostprof %s [OPTION...]%s%s\n\n%c%s.\n\nOptions:\n",
		      command->name, command->operands ? " " : "", command->operands ?: "",
		      command->summary[0] - 'a' + 'A', command->summary + 1);
	flags_describe(command->id == FOR_CONFIG ? FOR_RUN : command->id, &text);
	if (command->id & (FOR_RUN | FOR_RECORD | FOR_TOP))
		buffer_add_text(&text, "\nWith no selection, the whole host is profiled.\n");
	if (command->id & (FOR_RECORD | FOR_REPORT)) {
		buffer_add_text(&text, "\nFormats: ");
		format_list(&text);
		buffer_add_text(&text, ".\nWithout -o or --format, a summary is printed.\n");
	}
	buffer_printf(&text, "\nExamples:\n%s", command->examples);
	return command_print(&text);
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(commands); i++)
		if (text_equal(commands[i].name, name))
			return &commands[i];
	return NULL;
}

static int refuse_command(const char *name)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	struct nearest nearest = { .typed = name ?: "" };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		nearest_offer(&nearest, commands[i].name);
	if (name && *name != '-' && nearest_is_slip(&nearest)) {
		log_error("unknown command \"%s\"; did you mean \"%s\"?", name, nearest.best);
		return EXIT_USAGE;
	}
	if (name)
		log_error("\"%s\" is not a command; start with one of those below", name);
	describe_program(&text);
	fputs(buffer_text(&text), stderr);
	return EXIT_USAGE;
}

static int run_command(const struct command *command, char *const *arguments)
{
	AUTO(settings_free) struct settings *settings = NULL;
	struct problem problem;

	if (settings_load(command->id, arguments, &settings, &problem) < 0) {
		command_fail(&problem);
		if (text_after(problem.text, "unknown option") || *problem.text == '-')
			log_info("`hostprof %s --help` lists the options", command->name);
		return EXIT_USAGE;
	}
	if (settings->help)
		return print_help(command);
	if (settings->operands.count && !command->operands) {
		log_error("%s takes only options, not \"%s\"; see `hostprof %s --help`",
			  command->name, settings->operands.items[0], command->name);
		return EXIT_USAGE;
	}
	settings_apply_logging(settings);
	return command->run(settings);
}

int main(int count, char **arguments)
{
	const char *name = count > 1 ? arguments[1] : NULL;

	if (!name)
		return refuse_command(NULL);
	if (text_equal(name, INSPECTOR_COMMAND))
		return inspector_main();
	if (text_equal(name, OPENER_COMMAND))
		return opener_main();
	if (text_equal(name, DOWNLOADER_COMMAND))
		return downloader_main();
	if (text_equal(name, "--version") || text_equal(name, "-V") || text_equal(name, "version"))
		return puts("hostprof " HOSTPROF_VERSION) < 0;
	if (text_equal(name, "--help") || text_equal(name, "-h") || text_equal(name, "help"))
		return print_help(find_command(arguments[2]));

	const struct command *command = find_command(name);

	return command ? run_command(command, arguments + 1) : refuse_command(name);
}
