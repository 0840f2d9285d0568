"""What the kernels of both trees and isotonic regression use."""
