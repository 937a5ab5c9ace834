#include "events/source.h"

int source_open(struct source *source, struct sampler_options *options,
		const void *(*object)(size_t *), const char *const *programs,
		struct problem *problem)
{
	options->settings.period = source->period;
	options->object = object(&options->object_size);

	int r = sampler_open(options, &source->sampler, problem);

	for (; r == 0 && *programs; programs++)
		sampler_use(source->sampler, *programs);
	return r;
}

int source_attach(struct source *source, const char *const *programs, struct problem *problem)
{
	int r = 0;

	for (; r == 0 && *programs; programs++)
		r = sampler_attach(source->sampler, *programs, problem);
	return r;
}
