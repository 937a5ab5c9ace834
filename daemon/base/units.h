#pragma once

#include "base/clock.h"

#define KIB (1UL << 10)
#define MIB (1UL << 20)

#define MINUTE_NS (60 * SECOND_NS)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)
