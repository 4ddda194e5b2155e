// What the page knows of hot functions' code, as members of its JSON: see code.js.
#pragma once

#include "base/json.h"
#include "view/flame/flame.h"

/** An object for each file of each function that has lines. Nothing, unless text is wanted. */
MUST_CHECK struct error *flame_write_sources(const struct flame *flame, struct json *json);
/** An object for each symbol that has spots. Unless text is wanted, it has only those. */
MUST_CHECK struct error *flame_write_listings(const struct flame *flame, struct json *json);
