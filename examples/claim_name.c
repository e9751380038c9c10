/* Claims a name for an owner:  claim_name STORE NAME OWNER */
#include <dibs/registry.h>

#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: claim_name STORE NAME OWNER\n", stderr);
        return 2;
    }
    dibs_change claim = {
        .action = DIBS_CLAIM,
        .name = dibs_text_of(argv[2]),
        .owner = dibs_text_of(argv[3]),
    };
    dibs_registry *registry = NULL;
    dibs_outcome outcome;
    dibs_error error;
    bool created;
    bool succeeded = dibs_registry_create(argv[1], &created, &error) == DIBS_OK &&
                     dibs_registry_open(argv[1], NULL, &registry, &error) == DIBS_OK &&
                     dibs_registry_change(registry, &claim, &outcome, &error) == DIBS_OK;
    dibs_registry_close(registry);

    if (!succeeded) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    if (outcome.effect == DIBS_REFUSED) {
        printf("%s: %s\n", argv[2], dibs_verdict_name(outcome.answer.verdict));
        return 1;
    }
    printf("%s is yours.\n", outcome.name);
    return 0;
}
