/* The one table behind the flags, the file, the variables, --help and `config show`. */
#pragma once

#include "config/field.h"

extern const struct field setting_fields[]; /* of struct settings */
extern const struct field backend_fields[]; /* of struct backend_settings */
extern const struct field rule_fields[];    /* of struct rule */
