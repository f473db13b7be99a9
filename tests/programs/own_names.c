/* A library has its own functions with names from the C library, and the program asks for one that
 * an older C library lacks. */
int getline(long number), dprintf(double number), access(long number);

#ifdef LIBRARY
int getline(long number) { return number + 1; }
int dprintf(double number) { return 2 * number; }
int access(long number) { return number - 8; }
#else
int MPI_Init(int *, char ***), MPI_Finalize(void), printf(const char *, ...);
void *dlsym(void *, const char *);
__attribute__((weak)) int __isoc23_fscanf();

int main(void) {
    MPI_Init(0, 0);
    printf("%d %d %d\n", getline(8), dprintf(1.5), access(8));
    printf("%d %d\n", __isoc23_fscanf != 0, dlsym(0, "__isoc23_fscanf") != 0);
    return MPI_Finalize();
}
#endif
