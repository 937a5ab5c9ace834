#include "cli/top_screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "cli/top_view.h"

#define WINDOW_PROFILES 10
#define KEY_WAIT_MS 100

/* Carries the feed's profiles to the screen, which so never waits for them. */
struct courier {
	const struct top_feed *feed;
	pthread_mutex_t lock;
	struct profile *arrived;
	bool stopping;
	int error;
	struct problem problem; /* once `error` is set */
};

/* Oldest first. */
struct window {
	struct profile *profiles[WINDOW_PROFILES];
	size_t count;
};

static void *carry_profiles(void *context)
{
	struct courier *courier = context;

	for (bool done = false; !done;) {
		struct profile *profile = NULL;
		int error =
			courier->feed->next(courier->feed->context, &profile, &courier->problem);

		pthread_mutex_lock(&courier->lock);
		if (!error) {
			profile_free(courier->arrived);
			courier->arrived = profile;
		}
		courier->error = error;
		done = error || courier->stopping;
		pthread_mutex_unlock(&courier->lock);
	}
	return NULL;
}

static void window_add(struct window *window, struct profile *profile)
{
	if (window->count == WINDOW_PROFILES) {
		profile_free(window->profiles[0]);
		window->count--;
		for (size_t i = 0; i < window->count; i++)
			window->profiles[i] = window->profiles[i + 1];
	}
	window->profiles[window->count++] = profile;
}

static void window_clear(struct window *window)
{
	while (window->count)
		profile_free(window->profiles[--window->count]);
}

static bool terminal_is_gone(void)
{
	struct pollfd input = { .fd = STDIN_FILENO };

	return poll(&input, 1, 0) > 0;
}

static int interact(struct courier *courier, const char *selection, struct problem *problem)
{
	AUTO_CLEAR(top_view_clear) struct top_view view = { .selection = selection };
	AUTO_CLEAR(window_clear) struct window window = {};
	bool changed = true;

	while (!view.finished && !terminal_is_gone()) {
		AUTO(profile_free) struct profile *arrived = NULL;
		wint_t key;
		int error, kind;

		pthread_mutex_lock(&courier->lock);
		arrived = TAKE_PTR(courier->arrived);
		error = courier->error;
		pthread_mutex_unlock(&courier->lock);
		if (error && error != -ESRCH) {
			*problem = courier->problem;
			return error;
		}
		if (error && !view.notice) {
			view.notice = "[ended]";
			changed = true;
		}
		if (arrived && !view.paused) {
			window_add(&window, TAKE_PTR(arrived));
			changed = true;
		}
		if (changed && top_view_draw(&view, window.profiles, window.count))
			return problem_set(problem, -ENOMEM, "cannot sum the samples: %m");
		kind = get_wch(&key);
		changed = kind != ERR;
		if (changed)
			top_view_press(&view, key, kind == KEY_CODE_YES);
	}
	return 0;
}

int top_run(const struct top_feed *feed, const char *selection, struct problem *problem)
{
	struct courier courier = { .feed = feed, .lock = PTHREAD_MUTEX_INITIALIZER };
	pthread_t thread;
	SCREEN *screen;
	int error;

	setlocale(LC_CTYPE, "");
	screen = newterm(NULL, stdout, stdin);
	if (!screen)
		return problem_set(problem, -ENOTTY,
				   "this kind of terminal is not known here; try TERM=xterm");
	raw();
	noecho();
	keypad(stdscr, true);
	set_escdelay(25);
	timeout(KEY_WAIT_MS);

	error = -pthread_create(&thread, NULL, carry_profiles, &courier);
	if (error) {
		problem_set(problem, error, "cannot start a thread: %m");
		endwin();
	} else {
		error = interact(&courier, selection, problem);
		endwin();
		pthread_mutex_lock(&courier.lock);
		courier.stopping = true;
		pthread_mutex_unlock(&courier.lock);
		pthread_join(thread, NULL);
		profile_free(courier.arrived);
	}
	delscreen(screen);
	return error;
}
