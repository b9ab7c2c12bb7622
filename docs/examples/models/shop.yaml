table: shop
entities:
  User:
    id: [userId]
    attributes: {userId: string, email: string, status: string}
  Order:
    id: [orderId]
    attributes: {orderId: string, userId: string, email: string, placedAt: datetime, total: number}
  Product:
    id: [productId]
    attributes: {productId: string, category: string, name: string}
patterns:
  user: {entity: User, given: [userId]}
  user_with_orders: {entity: [User, Order], given: [userId]}
  orders_between: {entity: Order, given: [userId], range: placedAt}
  largest_orders: {entity: Order, given: [userId], order_by: total, descending: true}
  orders_by_email: {entity: Order, given: [email]}
  product: {entity: Product, given: [productId]}
  products_in_category: {entity: Product, given: [category], order_by: name}
  pending_users: {entity: User, where: {status: PENDING_VALIDATION}}
