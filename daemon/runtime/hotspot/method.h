/* A Java method's name and lines, from the JVM's class metadata. */
#pragma once

#include "base/reader.h"
#include "runtime/hotspot/jvm.h"

/* What the walker computes for a Method that it meets. */
uint64_t java_method_cookie(const struct jvm *jvm, uint64_t method);
/* Adds "pkg.Class.method" with the line of that bytecode. False when no method is there. */
bool java_method_add(const struct jvm *jvm, uint64_t method, uint32_t bytecode,
		     struct frame_names *names);

/* Respells a class's internal name in place, without what changes from run to run. */
void java_class_name_tidy(char *name);
/* A number in HotSpot's UNSIGNED5 coding. */
uint32_t java_read_number(struct reader *reader, unsigned version);
