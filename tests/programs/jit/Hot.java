public class Hot {
    static long hot(long x) {
        for (int i = 0; i < 1000000; i++) x = x * x + i;
        return x;
    }

    static long outer() {
        long x = 1;
        for (int i = 0; i < 400; i++) x = hot(x);
        return x;
    }

    public static void main(String[] args) {
        System.out.println(outer());
    }
}
