#include "cli/top_view.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <inttypes.h>
#include <limits.h>
#include <wctype.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"

#define HEADING_LINES 4
#define BAR_WIDTH 10
#define FIGURES_WIDTH 18
#define ESCAPE 27
#define CONTROL(letter) ((letter)&0x1f)

static const struct {
	const char *tab, *column, *detail;
} levels[TOP_LEVEL_COUNT] = {
	[TOP_SERVICES] = { "1 Services", "SERVICE", "NAMESPACE OR UNIT" },
	[TOP_PROCESSES] = { "2 Processes", "PROCESS (PID)", "SERVICE" },
	[TOP_FUNCTIONS] = { "3 Functions", "FUNCTION", "FILE" },
	[TOP_CALLERS] = { "Callers", "CALLER", "FILE" },
};

static size_t visible_rows(void)
{
	return MAX(LINES - HEADING_LINES - 1, 1);
}

static void replace_text(char **text, const char *by)
{
	char *copy = by ? strdup(by) : NULL;

	free(*text);
	*text = copy;
}

static void move_cursor(struct top_view *view, long by)
{
	if (!view->table.count)
		return;
	view->cursor = MAX(MIN((long)view->cursor + by, (long)view->table.count - 1), 0);
	replace_text(&view->cursor_key, view->table.rows[view->cursor].key);
}

/* Keeps only the choices above the level, and puts the cursor on the one made in it. */
static void go_to_level(struct top_view *view, enum top_level level)
{
	replace_text(&view->cursor_key, view->within[level]);
	for (int below = (int)level; below < TOP_LEVEL_COUNT; below++)
		replace_text(&view->within[below], NULL);
	view->level = level;
	view->search[0] = '\0';
}

/* Among callers, it goes on to the caller's own. */
static void drill_down(struct top_view *view)
{
	enum top_level chosen = MIN(view->level, TOP_FUNCTIONS);

	if (!view->table.count)
		return;
	replace_text(&view->within[chosen], view->table.rows[view->cursor].key);
	go_to_level(view, chosen + 1);
}

static void go_back(struct top_view *view)
{
	if (view->search[0])
		view->search[0] = '\0';
	else if (view->level > TOP_SERVICES)
		go_to_level(view, view->level - 1);
}

static void edit_search(struct top_view *view, wint_t key)
{
	size_t length = strlen(view->search);

	if (key == '\n' || key == ESCAPE) {
		view->searching = false;
		view->search[key == ESCAPE ? 0 : length] = '\0';
	} else if (key == '\b') {
		while (length && (view->search[--length] & 0xc0) == 0x80)
			continue;
		view->search[length] = '\0';
	} else if (iswprint(key) && length + MB_LEN_MAX < sizeof(view->search)) {
		snprintf(view->search + length, sizeof(view->search) - length, "%lc", key);
	}
}

static void press_character(struct top_view *view, wint_t key)
{
	if (key == CONTROL('c') || (key == 'q' && !view->searching))
		view->finished = true;
	else if (key == CONTROL('l'))
		clearok(stdscr, true);
	else if (view->searching)
		edit_search(view, key);
	else if (key >= '1' && key <= '3')
		go_to_level(view, key - '1');
	else if (key == '\t')
		go_to_level(view, view->level < TOP_FUNCTIONS ? view->level + 1 : TOP_SERVICES);
	else if (key == 'j' || key == 'k')
		move_cursor(view, key == 'j' ? 1 : -1);
	else if (key == '\n')
		drill_down(view);
	else if (key == '\b' || key == ESCAPE)
		go_back(view);
	else if (key == '/')
		view->searching = true;
	else if (key == 's')
		view->by_total = !view->by_total;
	else if (key == ' ')
		view->paused = !view->paused;
}

void top_view_press(struct top_view *view, wint_t key, bool function_key)
{
	if (!function_key)
		press_character(view, key == 0x7f ? '\b' : key);
	else if (key == KEY_DOWN || key == KEY_UP)
		move_cursor(view, key == KEY_DOWN ? 1 : -1);
	else if (key == KEY_NPAGE || key == KEY_PPAGE)
		move_cursor(view, (long)visible_rows() * (key == KEY_NPAGE ? 1 : -1));
	else if (key == KEY_END || key == KEY_HOME)
		move_cursor(view, (long)view->table.count * (key == KEY_END ? 1 : -1));
	else if (key == KEY_ENTER || key == KEY_RIGHT)
		press_character(view, '\n');
	else if (key == KEY_BACKSPACE || key == KEY_LEFT)
		press_character(view, '\b');
}

/* Writes up to the column `end`, with '?' for whatever this terminal cannot show as text. */
static void put_text(const char *text, int end)
{
	int room = MIN(end, COLS - 1) - getcurx(stdscr);

	while (*text) {
		wchar_t character = L'?';
		size_t size = mbrtowc(&character, text, strlen(text), &(mbstate_t){});

		if (size > MB_LEN_MAX || !iswprint(character))
			character = L'?';
		room -= wcwidth(character);
		if (room < 0)
			return;
		addnwstr(&character, 1);
		text += size > MB_LEN_MAX ? 1 : size;
	}
}

__attribute__((format(printf, 1, 2))) static void put_formatted(const char *format, ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	put_text(text, COLS);
}

static double percent(int64_t part, double whole)
{
	return whole > 0 ? 100 * (double)part / whole : 0;
}

static void draw_heading(const struct top_view *view)
{
	const struct top_table *table = &view->table;

	move(0, 0);
	attrset(A_BOLD);
	put_text("hostprof top", COLS);
	attrset(A_NORMAL);
	put_formatted("  %s  %s", view->selection,
		      view->paused   ? "[paused]"
		      : view->notice ? view->notice
				     : "");
	move(1, 0);
	put_formatted("%.1f%% CPU in the last %.0f s, %" PRIu64
		      " samples, %.1f%% incomplete, %" PRIu64 " lost",
		      percent(table->total, (double)table->duration_ns),
		      (double)table->duration_ns / SECOND_NS, table->samples,
		      percent(table->incomplete, (double)table->total), table->lost);
	move(2, 0);
	for (enum top_level level = 0; level <= MAX(view->level, TOP_FUNCTIONS); level++) {
		attrset(level == view->level ? A_REVERSE : A_NORMAL);
		put_formatted(" %s ", levels[level].tab);
	}
	attrset(A_BOLD);
	for (enum top_level level = 0; level < view->level; level++) {
		AUTO_CLEAR(buffer_clear) struct buffer name = {};

		if (!view->within[level])
			continue;
		text_add_printable(&name, view->within[level], strlen(view->within[level]));
		put_formatted(" > %s", buffer_text(&name));
	}
}

/* A narrow terminal does without the bar and the detail. */
static void draw_line(int line, const char *figures, double share, const char *name,
		      const char *detail)
{
	bool wide = COLS >= 80;
	int name_start = FIGURES_WIDTH + (wide ? BAR_WIDTH + 1 : 0);
	int name_end = wide ? COLS - COLS / 4 : COLS;

	mvhline(line, 0, ' ' | getattrs(stdscr), COLS);
	put_text(figures, COLS);
	if (wide)
		mvhline(line, FIGURES_WIDTH, '|' | getattrs(stdscr),
			(int)(share * BAR_WIDTH / 100 + 0.5));
	if (move(line, name_start) == OK)
		put_text(name, name_end);
	if (wide && move(line, name_end + 1) == OK)
		put_text(detail, COLS);
}

static void draw_rows(const struct top_view *view)
{
	const struct top_table *table = &view->table;
	bool functions = view->level >= TOP_FUNCTIONS;
	bool by_total = view->by_total || view->level == TOP_CALLERS;
	const char *columns = by_total ? "  SELF%  *TOTAL%" : " *SELF%   TOTAL%";

	attrset(A_BOLD | A_UNDERLINE);
	draw_line(HEADING_LINES - 1, functions ? columns : "   CPU%   SHARE%", 0,
		  levels[view->level].column, levels[view->level].detail);
	for (size_t i = view->scroll; i < MIN(table->count, view->scroll + visible_rows()); i++) {
		const struct top_row *row = &table->rows[i];
		double self = percent(row->self, (double)table->total);
		double total = percent(row->total, (double)table->total);
		char figures[32];

		snprintf(figures, sizeof(figures), "%7.1f  %7.1f",
			 functions ? self : percent(row->self, (double)table->duration_ns), total);
		attrset(i == view->cursor ? A_REVERSE : A_NORMAL);
		draw_line(HEADING_LINES + (int)(i - view->scroll), figures, by_total ? total : self,
			  row->name, row->detail);
	}
	attrset(A_NORMAL);
	if (!table->count && move(HEADING_LINES, 2) == OK)
		put_text(view->search[0] ? "Nothing matches." : "No samples yet.", COLS);
}

static void draw_footing(const struct top_view *view)
{
	move(LINES - 1, 0);
	clrtoeol();
	if (view->searching || view->search[0])
		put_formatted("Search: %s%s", view->search,
			      view->searching ? "" : "  (Esc clears)");
	else
		put_text("Enter open  Esc back  Tab view  / search  s sort  Space pause  q quit",
			 COLS);
	curs_set(view->searching);
}

static void find_cursor(struct top_view *view)
{
	view->cursor = 0;
	for (size_t i = 0; view->cursor_key && i < view->table.count; i++)
		if (text_equal(view->table.rows[i].key, view->cursor_key))
			view->cursor = i;
	view->scroll = MIN(view->scroll, view->cursor);
	if (view->cursor >= view->scroll + visible_rows())
		view->scroll = view->cursor - visible_rows() + 1;
}

int top_view_draw(struct top_view *view, struct profile *const *profiles, size_t profile_count)
{
	struct top_query query = { view->level, .search = view->search,
				   .by_total = view->by_total };
	int error;

	memcpy(query.within, view->within, sizeof(query.within));
	error = top_table_build(&view->table, profiles, profile_count, &query);
	if (error)
		return error;
	find_cursor(view);
	erase();
	draw_heading(view);
	draw_rows(view);
	draw_footing(view);
	refresh();
	return 0;
}

void top_view_clear(struct top_view *view)
{
	go_to_level(view, TOP_SERVICES);
	free(view->cursor_key);
	top_table_clear(&view->table);
}
