/* What a service says, read as a store's XML and as each provider's embeddings. */
#include <math.h>

#include "function/provider.h"
#include "fuzz.h"
#include "store/xml.h"

enum { TEXTS = 2, DIM = 2 };

static void read_xml(mt_bytes input)
{
    mt_arena arena = {0};
    mt_xml xml;
    bool parsed = mt_xml_parse(input, &arena, &xml);
    REQUIRE(parsed || !xml.count);
    for (size_t i = 0; i < xml.count; i++) {
        fuzz_touch_string(xml.items[i].parent);
        fuzz_touch_string(xml.items[i].name);
        fuzz_touch_string(xml.items[i].text);
    }
    fuzz_touch_string(mt_xml_error_code(input, &arena));
    mt_arena_release(&arena);
}

static void read_embeddings(mt_bytes input, bool tei)
{
    float vectors[TEXTS * DIM] = {NAN, NAN, NAN, NAN};
    mt_err err;
    if (fuzz_accepted(
            mt_provider_read(&(mt_provider){tei, .dim = DIM}, input, TEXTS, vectors, &err), &err))
        for (size_t i = 0; i < MT_COUNT(vectors); i++)
            REQUIRE(isfinite(vectors[i]));
}

void fuzz(mt_bytes input)
{
    read_xml(input);
    read_embeddings(input, false);
    read_embeddings(input, true);
    mt_buffer reason = {0};
    mt_provider_reason(input, &reason);
    fuzz_touch(mt_buffer_bytes(&reason));
    mt_buffer_free(&reason);
}
