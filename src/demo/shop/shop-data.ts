export interface ShopProduct {
  id: string;
  name: string;
  cents: number;
  colour: string;
}

export const PRODUCTS: ShopProduct[] = [
  { id: "blue-mug", name: "Blue mug", cents: 1200, colour: "#5b8def" },
  { id: "red-mug", name: "Red mug", cents: 1400, colour: "#e5655c" },
  { id: "notebook", name: "Notebook", cents: 850, colour: "#e3b448" },
  { id: "tote-bag", name: "Tote bag", cents: 1900, colour: "#5cae8a" },
];

export const CUSTOMER_EMAIL = "qa@example.test";

/** The shop accepts only `accepted`, and declines every other card number. */
export const TEST_CARDS = { accepted: "4242424242424242", declined: "4000000000000002" };

export interface ShopOrder {
  number: number;
  customer: string;
  items: string[];
  cents: number;
}

export const formatCentsAsDollars = (cents: number): string => `$${(cents / 100).toFixed(2)}`;
