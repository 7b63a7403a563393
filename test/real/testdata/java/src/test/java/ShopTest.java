import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class ShopTest {
    @Test
    public void multiplies() {
        assertEquals(6, Shop.total(2, 3));
    }
}
