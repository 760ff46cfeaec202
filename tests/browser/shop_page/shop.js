// A shop's home page. Its address names the recommender, and a cookie the shopper who is logged in.
const recommender = new URLSearchParams(location.search).get("recommender");

function card(alsike, row, item) {
  const link = document.createElement("a");
  link.textContent = item.fields.title;
  link.href = `product.html?item=${item.item_id}`;
  link.addEventListener("click", () => alsike.click(row, item.item_id));
  return link;
}

try {
  const { connect } = await import(`${recommender}/alsike.js`);
  const getToken = async () => (await fetch("/token")).text();
  const alsike = connect(document.cookie.includes("user=") ? { getToken } : {});
  window.alsike = alsike;
  for (const row of await alsike.page(["for-you", "trending", "bestsellers"])) {
    const section = document.createElement("section");
    Object.assign(section.dataset, { scenario: row.scenario, listId: row.list_id, source: row.source });
    section.append(...row.recommendations.map((item) => card(alsike, row, item)));
    document.querySelector("main").append(section);
  }
} catch (error) {
  document.querySelector("#problem").textContent = `${error}`;
}
