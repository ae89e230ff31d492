/* A stand-in for a model server. Rank 0 takes a number, every rank adds its part, and the answer says
 * which node and GPUs each rank has. Usage: server NAME PORT */
#include <mpi.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PLACE = 128 };

static int listen_on(int port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    int listener = socket(AF_INET, SOCK_STREAM, 0), yes = 1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 8)) {
        perror("server");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return listener;
}

/* MPI_Bcast would spin on a core while the server is idle. */
static void share(long *number) {
    MPI_Request request;
    int done = 0;
    MPI_Ibcast(number, 1, MPI_LONG, 0, MPI_COMM_WORLD, &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done)
        usleep(5000);
}

int main(int argc, char **argv) {
    int rank, size;
    char place[PLACE];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    char (*places)[PLACE] = calloc(size, PLACE);
    snprintf(place, PLACE, "%s/%s", getenv("SGATE_NODE"), getenv("CUDA_VISIBLE_DEVICES"));
    MPI_Gather(place, PLACE, MPI_CHAR, places, PLACE, MPI_CHAR, 0, MPI_COMM_WORLD);
    printf("%s: rank %d of %d on %s\n", argv[1], rank, size, place);
    fflush(stdout);

    int listener = rank == 0 ? listen_on(atoi(argv[2])) : -1;
    for (;;) {
        long number = 0, sum;
        char request[32] = "";
        int client = rank == 0 ? accept(listener, NULL, NULL) : -1;
        if (client >= 0 && read(client, request, sizeof request - 1) > 0)
            number = atol(request);
        share(&number);
        MPI_Reduce(&number, &sum, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
        if (client >= 0) {
            dprintf(client, "%ld", sum);
            for (int each = 0; each < size; each++)
                dprintf(client, " %s", places[each]);
            close(client);
        }
    }
}
