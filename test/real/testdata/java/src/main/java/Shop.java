class Shop {
    static int total(int price, int count) {
        return price * count;
    }
}
