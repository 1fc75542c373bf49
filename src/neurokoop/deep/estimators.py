from ..models.linear.dmd import DMD as KoopmanAutoencoder
